from jax._src.lru_cache import LRUCache

from jaxfourier.cli.compiled import drop_unfinished_entries


def test_an_entry_that_a_kill_left_unfinished_does_not_stop_later_writes(tmp_path):
    cache = LRUCache(str(tmp_path), max_size=1000)
    cache.put("whole", b"1")
    cache.put("cut", b"2")
    (tmp_path / "cut-atime").unlink()
    drop_unfinished_entries(tmp_path)
    cache.put("new", b"3")
    assert [cache.get(name) for name in ("whole", "cut", "new")] == [b"1", None, b"3"]
