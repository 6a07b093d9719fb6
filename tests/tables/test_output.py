import pytest

from dispersio.errors import DispersioError
from dispersio.tables.output import check_destination, write_atomically


def test_bad_destinations(tmp_path):
    source = tmp_path / "data.csv"
    source.write_text("y\n1\n")
    (tmp_path / "link.csv").symlink_to(source)
    check_destination(tmp_path / "report.html", [source, "-"])
    for path, message in [("absent/report.html", "does not exist"), (".", "is a folder"), ("link.csv", "the input")]:
        with pytest.raises(DispersioError, match=message):
            check_destination(tmp_path / path, [source])


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "report.html"
    write_atomically(path, "Galápagos")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(DispersioError, match="No space left"):
        write_atomically(path, b"new")
    assert path.read_bytes() == "Galápagos".encode()
    assert list(tmp_path.iterdir()) == [path]
