"""Files as people save them: other encodings, and notebooks."""

import json

import pytest

from ossbridge.workspace.files.notebook import readable

JAPANESE = "# 設定ファイルを読み込み、結果を表示する\r\nlimit = 1\r\n"
CODE = "x = compute(x)\r\n" * 3
SAVED = {
    "utf-16-le": "\ufeff" + JAPANESE,
    "cp932": CODE + JAPANESE,
    "euc_jp": CODE + JAPANESE,
    "gb18030": CODE + "# 读取配置文件并显示结果\r\nlimit = 1\r\n",
    "cp1251": CODE + "# Читает настройки из файла\r\nlimit = 1\r\n",
    "cp1252": CODE + "# Déjà vu : la clé est très sûre\r\nlimit = 1\r\n",
}


@pytest.mark.parametrize("ripgrep", [True, False])
@pytest.mark.parametrize("encoding", SAVED)
async def test_a_file_is_read_searched_and_edited_in_its_own_encoding(tools, monkeypatch, encoding, ripgrep):
    if not ripgrep:
        monkeypatch.setenv("PATH", "")
    text = SAVED[encoding]
    comment, number = text.lstrip("\ufeff").split("\r\n")[-3], text.count("\n") - 1
    tools.make({"f": text.encode(encoding)})
    assert await tools.ok("open_file", path="f", line_start=-2) == f"{number}:{comment}\n{number + 1}:limit = 1"
    assert await tools.ok("search", query=comment[2:6]) == f"f:{number}:{comment}"
    plain = await tools.patch(f"*** Update File: f\n {comment}\n-limit = 1\n+limit = 2")
    assert (plain.output, plain.warnings) == ("Updated f.", ())
    added = await tools.call("edit_file", path="f", old_string="= 2", new_string=f"= 2 {comment[:4]}")
    assert tools.files() == {"f": text.replace("= 1", f"= 2 {comment[:4]}").encode(encoding)}
    assert [warning.kind for warning in added.warnings] == ([] if "utf" in encoding else ["encoding_guessed"])
    assert all("written as " in warning and warning in added.output for warning in added.warnings)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32", "utf-16"])
async def test_a_rewritten_file_keeps_its_encoding(tools, encoding):
    tools.make({"f": "Write-Host 'one'\r\n".encode(encoding)})
    await tools.ok("write_file", path="f", content="Write-Host 'twö'\n")
    assert tools.files() == {"f": "Write-Host 'twö'\r\n".encode(encoding)}


@pytest.mark.parametrize(
    "data", [JAPANESE.encode("cp932") + b"name = '\xfb\xfc'\r\n", ("\ufeff" + JAPANESE).encode("utf-16-be")]
)
async def test_a_file_that_would_not_get_its_bytes_back_is_read_but_not_edited(tools, data):
    tools.make({"f": data})
    assert "設定" in await tools.ok("open_file", path="f")
    assert "would change other bytes" in await tools.refused("edit_file", path="f", old_string="1", new_string="2")
    assert tools.files() == {"f": data}


async def test_a_file_whose_encoding_is_mistaken_keeps_its_bytes(tools):
    tools.make({"f": (data := (CODE * 1000 + JAPANESE).encode("euc_jp"))})
    await tools.ok("edit_file", path="f", old_string="= 1", new_string="= 2")
    assert tools.files() == {"f": data.replace(b"= 1", b"= 2")}


async def test_a_character_that_the_encoding_lacks_is_refused_by_name(tools):
    tools.make(before := {"f": JAPANESE.encode("cp932")})
    message = await tools.refused("edit_file", path="f", old_string="1", new_string="'é'")
    assert (message.startswith("f is taken to be in cp932, which has no `é`"), tools.files()) == (True, before)


def cell(source, kind="code", **more):
    runs = {"execution_count": 3, "outputs": []} if kind == "code" else {}
    return {"cell_type": kind, "id": f"id{len(source)}", "metadata": {"tags": ["a"]}, **runs, **more, "source": source}


OUTPUTS = [
    {"output_type": "stream", "name": "stdout", "text": ["\x1b[1mrows\x1b[0m\n", "second\n"]},
    {"output_type": "display_data", "data": {"image/png": "iVBOR" * 5000, "text/plain": "<Figure>"}, "metadata": {}},
    {"output_type": "error", "ename": "KeyError", "evalue": "'b'", "traceback": []},
]
NOTEBOOK = {
    "cells": [
        cell("# Größe", "markdown", attachments={}),
        cell(["# %% mine\n", 'name = "a"\n', "show(name)"], outputs=OUTPUTS),
        cell([]),
    ],
    "metadata": {"kernelspec": {"name": "python3"}, "scale": 1e-07},
    "nbformat": 4,
    "nbformat_minor": 5,
}
VIEW = """\
1:# %% cell 1 [markdown]
2:# Größe
3:# %% cell 2 [code] output: rows (2 lines); image/png; KeyError: 'b'
4:\\# %% mine
5:name = "a"
6:show(name)
7:# %% cell 3 [code]"""
WRITERS = {
    "jupyter": lambda content: (json.dumps(content, indent=1, ensure_ascii=False) + "\n").encode(),
    "windows": lambda content: json.dumps(content, indent="\t").replace("\n", "\r\n").encode("utf-8-sig"),
    "one line": lambda content: json.dumps(content).encode(),
}


@pytest.mark.parametrize("writer", WRITERS)
async def test_a_notebook_is_read_searched_and_edited_by_its_source(tools, writer):
    tools.make({"n.ipynb": (before := WRITERS[writer](NOTEBOOK))})
    assert await tools.ok("open_file", path="n.ipynb") == VIEW
    assert await tools.ok("search", query='^name = "a"') == 'n.ipynb:5:name = "a"'
    assert (await tools.call("search", query="iVBOR")).uneventful
    action = await tools.prepare("edit_file", path="n.ipynb", old_string='"a"', new_string='"ö"')
    assert 'name = "ö"\nshow(name)\n' in action.diffs[0].new
    await tools.run(action)
    new = b'\\"\xc3\xb6\\"' if writer == "jupyter" else b'\\"\\u00f6\\"'
    assert tools.files() == {"n.ipynb": before.replace(b'\\"a\\"', new)}


async def test_cells_are_added_removed_and_given_another_kind(tools, project):
    tools.make({"n.ipynb": WRITERS["jupyter"](NOTEBOOK)})
    hunks = "-# %% cell 1 [markdown]\n-# Größe\n@@\n show(name)\n+# %%\n+a = 1\n+b = 2\n"
    assert (await tools.patch(f"*** Update File: n.ipynb\n{hunks}-# %% cell 3 [code]\n+# %% cell 3 [raw]\n+x")).ok
    content = json.loads(data := (project / "n.ipynb").read_bytes())
    kept, added, raw = content["cells"]
    assert (kept, content | {"cells": []}) == (NOTEBOOK["cells"][1], NOTEBOOK | {"cells": []})
    assert added == cell(["a = 1\n", "b = 2"]) | {"id": added["id"], "metadata": {}, "execution_count": None}
    assert raw == cell(["x"], "raw") | {"id": "id0"}
    assert data == WRITERS["jupyter"](content)


async def test_a_notebook_is_written_as_cells_or_as_json(tools, project):
    tools.make({"n.ipynb": (before := WRITERS["jupyter"](NOTEBOOK))})
    assert (await tools.call("write_file", path="n.ipynb", content=readable("n.ipynb", before))).uneventful
    assert "must begin with a cell's header" in await tools.refused("write_file", path="n.ipynb", content="x = 1\n")
    await tools.ok("write_file", path="new.ipynb", content="# %% [markdown]\nHi\n# %% [code]\nx = 1\n")
    made = json.loads((project / "new.ipynb").read_text())
    assert (made["nbformat"], [each["source"] for each in made["cells"]]) == (4, [["Hi"], ["x = 1"]])
    await tools.ok("write_file", path="new.ipynb", content=json.dumps(NOTEBOOK))
    assert await tools.ok("open_file", path="new.ipynb") == VIEW


@pytest.mark.parametrize("text", ['{"cells": [\n<<<<<<< HEAD', '{"cells": [1]}', "[]", '{"worksheets": []}'])
async def test_a_damaged_notebook_is_mended_as_text(tools, text):
    tools.make({"n.ipynb": text})
    await tools.ok("edit_file", path="n.ipynb", old_string="[", new_string="[ ")
    assert tools.files() == {"n.ipynb": text.replace("[", "[ ").encode()}


def test_only_what_a_diff_would_garble_has_a_readable_form():
    assert readable("f", "a\r\n".encode("utf-16")) == "a\n"
    assert (readable("f", b"a\r\n"), readable("f", b"\x89PNG\0")) == (None, None)
