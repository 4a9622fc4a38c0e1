import time
from concurrent.futures import ThreadPoolExecutor

from ossbridge.store.locks import FileLock


def test_a_lock_excludes_although_each_holder_removes_its_file(tmp_path):
    inside, crowds = [], set()

    def take_turns(name):
        for _ in range(100):
            with FileLock(tmp_path / "lock").held():
                inside.append(name)
                time.sleep(0)
                crowds.add(len(inside))
                inside.remove(name)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(take_turns, "abcd"))
    assert (crowds, (tmp_path / "lock").exists()) == ({1}, False)
