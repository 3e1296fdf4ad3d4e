"""Found and installing binaries, with shell scripts in place of the programs."""

import shutil

import pytest

from extender.sandbox.binaries import REQUIRED, find_binaries
from extender.sandbox.errors import NoBinaries, SandboxError

COPY, MAKE_FOLDER = shutil.which("cp"), shutil.which("mkdir")


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def release(folder, version):
    for name in REQUIRED:
        script(folder / name, f"echo Kubernetes v{version}")
    return folder


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.delenv("GANGSAT_BIN_DIR", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def installs(tmp_path):
    """A `conda` that installs 1.31, and the file in which it notes each call."""
    source, calls = release(tmp_path / "channel", "1.31.2"), tmp_path / "calls"
    body = f'echo "$@" >> {calls}; {MAKE_FOLDER} -p "$5"; {COPY} -R {source} "$5/bin"'
    script(tmp_path / "path/conda", body)
    return calls


def test_a_given_folder_comes_before_the_variable_and_that_before_path(tmp_path, monkeypatch):
    release(tmp_path / "path", "1.30.1")
    assert find_binaries().version == "1.30.1"
    monkeypatch.setenv("GANGSAT_BIN_DIR", str(release(tmp_path / "variable", "1.31.1")))
    assert find_binaries().version == "1.31.1"
    assert find_binaries(release(tmp_path / "given", "1.32.1")).version == "1.32.1"


def test_a_named_folder_that_lacks_a_binary_is_an_error_and_not_a_reason_to_skip(tmp_path):
    (release(tmp_path / "given", "1.34.0") / "etcd").unlink()
    with pytest.raises(SandboxError, match="given lacks etcd") as raised:
        find_binaries(tmp_path / "given")
    assert not isinstance(raised.value, NoBinaries)


def test_a_given_folder_of_another_release_is_an_error(tmp_path):
    with pytest.raises(SandboxError, match=r"holds Kubernetes 1\.34\.0, not 1\.33"):
        find_binaries(release(tmp_path / "given", "1.34.0"), "1.33")


def test_a_release_that_is_not_at_hand_is_installed_once(tmp_path, installs):
    release(tmp_path / "path", "1.34.0")
    assert [find_binaries(version="1.31").version for _ in range(2)] == ["1.31.2"] * 2
    [call] = installs.read_text().splitlines()
    assert "--channel conda-forge etcd kubernetes-server=1.31" in call


def test_an_interrupted_install_is_done_again(tmp_path, installs):
    script(tmp_path / "cache/gangsat/kubernetes-1.31/bin/etcd", "exit 1")
    assert find_binaries(version="1.31").version == "1.31.2"


def test_a_failed_install_shows_the_installers_words(tmp_path):
    script(tmp_path / "path/micromamba", "echo no route to the channel >&2; exit 1")
    with pytest.raises(NoBinaries, match="no route to the channel"):
        find_binaries()


def test_with_no_installer_the_error_says_what_to_do():
    with pytest.raises(NoBinaries, match="GANGSAT_BIN_DIR"):
        find_binaries()


@pytest.mark.parametrize("version", ["latest", "1.34.x", "../1.34", "1.12"])
def test_a_bad_release_is_refused_before_any_install(version, installs):
    with pytest.raises(SandboxError, match=r"1\.34"):
        find_binaries(version=version)
    assert not installs.exists()
