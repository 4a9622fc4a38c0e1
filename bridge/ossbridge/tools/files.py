"""The tools that read and edit files, under both vocabularies. Every word here is paid for in every request."""

from ossbridge.tools.base import Tool, tool
from ossbridge.tools.edit import Edit, Patch, Write, apply_patch, edit_file, write_file
from ossbridge.tools.read import Read, read
from ossbridge.tools.search import Search, search
from ossbridge.tools.tree import Tree, tree

READ = "Read a file's numbered lines."
TREE = "List a folder's files."
SEARCH = "Find lines or files by text or regex."
PATCH = """\
Edit files. Give enough unchanged lines to fit one place only.
*** Begin Patch
*** Update File: path
@@
 unchanged
-old
+new
*** Add File: path
+line
*** Delete File: path
*** End Patch"""
WRITE = "Create a file, or replace all of it."
EDIT = "Replace exact text in a file. old_string must occur once, unless replace_all is set."


def file_tools() -> tuple[Tool, ...]:
    return (
        tool("print_tree", TREE, Tree, tree, "read", "repo_browser.print_tree"),
        tool("search", SEARCH, Search, search, "read", "repo_browser.search"),
        tool("open_file", READ, Read, read, "read", "repo_browser.open_file"),
        tool("apply_patch", PATCH, Patch, apply_patch, "edit", "repo_browser.apply_patch"),
        tool("list_dir", TREE, Tree, tree, "read"),
        tool("grep_search", SEARCH, Search, search, "read"),
        tool("read_file", READ, Read, read, "read"),
        tool("write_file", WRITE, Write, write_file, "edit"),
        tool("edit_file", EDIT, Edit, edit_file, "edit"),
    )
