import shutil

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream

from ossbridge import Bridge, Settings
from support.outside import program
from support.scripted import call, say

MODULE = 'document.querySelector("h1").textContent = "before"\nimport.meta.hot.accept()\n'
# A value on `window` survives a hot update, and not a reload of the page.
BROWSER = """
const [executablePath, url] = process.argv.slice(1);
(async () => {
  const browser = await require("playwright-core").chromium.launch({ executablePath });
  const page = await browser.newPage();
  const connected = page.waitForEvent("console", (message) => message.text().includes("[vite] connected"));
  await page.goto(url);
  await connected;
  await page.getByText("before").waitFor();
  await page.evaluate(() => (window.kept = "the same page"));
  console.log("ready");
  await page.getByText("after").waitFor();
  console.log(await page.evaluate(() => window.kept));
  await browser.close();
})();
"""


async def test_a_browser_outside_sees_a_later_tasks_edit_by_hot_reload(installed, model, project):
    shutil.copytree(installed / "web/node_modules", project / "node_modules", symlinks=True)
    (project / "package.json").write_text('{"type": "module", "scripts": {"dev": "vite"}}')
    (project / "index.html").write_text('<h1></h1><script type="module" src="/main.js"></script>')
    (project / "main.js").write_text(MODULE)
    edit = call("edit_file", path="main.js", old_string="before", new_string="after")
    model.play(call("preview", action="start", command="npm run dev"), say("It runs."), edit, say("Done."))
    async with Bridge(Settings.load(previews=True)) as bridge:
        first = await bridge.run("Show the page", cwd=project, mode="auto")
        assert [preview.url for preview in first.previews] == ["http://127.0.0.1:5173/"], model.last_message()
        argv = ["node", "-e", BROWSER, program("chromium"), first.previews[0].url]
        async with await anyio.open_process(argv, cwd=installed / "web", stderr=None) as browser:
            lines = BufferedByteReceiveStream(browser.stdout)
            assert await lines.receive_until(b"\n", 100) == b"ready"
            second = await bridge.run("Change it", session_id=first.session_id, mode="auto")
            assert await lines.receive_until(b"\n", 100) == b"the same page"
    assert [change.path for change in second.changes] == ["main.js"] and second.previews == first.previews
