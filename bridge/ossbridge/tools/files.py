"""The tools that read and edit files, under both vocabularies. Every word here is paid for in every request."""

from ossbridge.tools.base import Tool, tool
from ossbridge.tools.edit import EditArguments, PatchArguments, WriteArguments, apply_patch, edit_file, write_file
from ossbridge.tools.read import ReadArguments, read
from ossbridge.tools.search import SearchArguments, search
from ossbridge.tools.tree import TreeArguments, tree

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
        tool("print_tree", TREE, TreeArguments, tree, "read", "repo_browser.print_tree"),
        tool("search", SEARCH, SearchArguments, search, "read", "repo_browser.search"),
        tool("open_file", READ, ReadArguments, read, "read", "repo_browser.open_file"),
        tool("apply_patch", PATCH, PatchArguments, apply_patch, "edit", "repo_browser.apply_patch"),
        tool("list_dir", TREE, TreeArguments, tree, "read"),
        tool("grep_search", SEARCH, SearchArguments, search, "read"),
        tool("read_file", READ, ReadArguments, read, "read"),
        tool("write_file", WRITE, WriteArguments, write_file, "edit"),
        tool("edit_file", EDIT, EditArguments, edit_file, "edit"),
    )
