import os
import random
import subprocess

from ossbridge.workspace.ignore import Ignores
from support.outside import program


async def test_a_tree_honours_depth_and_ignore_files_and_follows_no_link(tools, project):
    tools.make(dict.fromkeys(["src/app/deep.py", "src/a.py", "src/a.pyc", ".git/HEAD", "../outside/secret"], ""))
    tools.make({".gitignore": "*.pyc\n"})
    (project / "link").symlink_to("../outside")
    top = ".gitignore\nlink -> ../outside\nsrc/"
    assert await tools.ok("print_tree", path="", depth=1) == top
    assert await tools.ok("list_dir", path="/") == f"{top}\n  a.py\n  app/"
    assert await tools.ok("print_tree", path="src", depth=10**9) == "a.py\napp/\n  deep.py"
    assert await tools.ok("print_tree", path=".gitignore") == ".gitignore is a file of 6 bytes."
    assert "Did you mean src?" in await tools.refused("print_tree", path="srcs")


async def test_a_large_tree_loses_depth_before_it_loses_breadth(tools):
    tools.make({f"d{folder:02}/file{file:02}": "" for folder in range(20) for file in range(45)})
    assert (await tools.ok("print_tree")).count("[... list this folder for the rest]") == 20
    tools.use(output_limit=300)
    assert (await tools.ok("print_tree")).endswith("d19/\n[Only depth 1 fits. List a subfolder to see more.]")
    cut = await tools.ok("print_tree", path="d00")
    assert len(cut) <= 300 and "[The first 25 entries." in cut


async def test_a_workspace_inside_a_repository_takes_its_rules_unless_they_hide_it(tools):
    tools.make({"../.git/HEAD": "", "../.gitignore": "*.log\n", "a.log": "", "b": ""})
    assert await tools.ok("print_tree") == "b"
    tools.make({"../.gitignore": "*\n"})
    assert await tools.ok("print_tree") == "a.log\nb"


async def test_odd_ignore_files_do_no_harm(tools, project):
    tools.make({".gitignore": "[\n!\n\\\n[z-a]\n" + "*a" * 30 + "b\ngone\n", "a" * 90: "", "gone": ""})
    os.mkfifo(project / ".ignore")
    assert await tools.ok("print_tree") == f".gitignore\n.ignore\n{'a' * 90}"


def test_ignore_rules_agree_with_git(tools, project):
    git = [program("git"), "-C", project, "-c", f"core.excludesFile={os.devnull}"]
    subprocess.run([*git, "init", "-q"], check=True)
    folders = ["", "a/", "b/", "a/a/", "a/b/", "b/a/", "a/b/a/"]
    tools.make({folder + name: "" for folder in folders for name in ("x.log", "y.py", "c", "d e")})
    parts = ["a", "b", "c", "*", "**", "*.log", "?.py", "[a-c]", "[!a]", "d e", "x.*"]
    for seed in range(int(os.environ.get("FUZZ_EXAMPLES", 150))):
        choose = random.Random(seed).choice
        rules = {
            name: "\n".join(
                choose(["", "", "!"])
                + choose(["", "", "/"])
                + "/".join(choose(parts) for _ in range(choose([1, 1, 2, 3])))
                + choose(["", "", "/", " "])
                for _ in range(choose([0, 1, 2, 3]))
            )
            for name in (".gitignore", "a/.gitignore", ".git/info/exclude")
        }
        tools.make(rules)
        listed = subprocess.check_output([*git, "ls-files", "-oz", "--exclude-standard"], text=True).split("\0")[:-1]
        ours = [os.path.relpath(path, project) for path in Ignores(project, project).walk()]
        assert sorted(ours) == sorted(listed), rules
