"""Each way to get the Python package ends in an environment that runs the main job."""

import re
import shutil
import sys

import pytest

SYSTEM_LIBRARY = r"(libc|libm|libdl|libpthread|libgcc_s|libstdc\+\+|ld-linux.*)\.so"


@pytest.fixture
def pip(shell, tmp_path):
    shell(f"'{sys.executable}' -m venv env", tmp_path)
    return lambda arguments: shell(f"env/bin/pip {arguments}", tmp_path)


@pytest.fixture
def sources(copy_sources, tmp_path):
    return copy_sources(tmp_path / "sources")


def assert_runs_the_main_job(shell, folder):
    shutil.rmtree(folder / "sources")
    assert shell("env/bin/poolfold demo", folder).count("exact") == 3


def test_wheel(shell, sources, exports, pip, tmp_path):
    shell("scripts/wheel", sources, CCACHE_BASEDIR=sources)
    pip("install sources/dist/poolfold-*-manylinux_*.whl")
    assert_runs_the_main_job(shell, tmp_path)
    installed = {line.split("==")[0] for line in pip("list --format=freeze").split()}
    assert installed - {"pip", "setuptools"} == {"numpy", "poolfold"}

    (package,) = tmp_path.glob("env/lib/*/site-packages/poolfold")
    assert (package / "py.typed").exists()
    assert any(package.parent.glob("poolfold-*.dist-info/licenses/LICENSE"))
    (core,) = package.glob("_core*.so")
    assert exports(core) == ["PyInit__core"]
    provider = package / "libpoolfold_onnxruntime.so"
    assert sorted(package.glob("*.so")) == [core, provider]
    assert exports(provider) == ["CreateEpFactories", "ReleaseEpFactory"]
    for library in (core, provider):
        needed = re.findall(r"NEEDED.*\[(.*)\]", shell(f"readelf --dynamic '{library}'"))
        assert needed
        assert [name for name in needed if not re.match(SYSTEM_LIBRARY, name)] == []


@pytest.mark.rebuilds
@pytest.mark.usefixtures("sources")
def test_sdist(shell, pip, tmp_path):
    pip("install build")
    shell("env/bin/python -m build --sdist --outdir . sources", tmp_path)
    pip("install poolfold-*.tar.gz")
    assert_runs_the_main_job(shell, tmp_path)


@pytest.mark.rebuilds
def test_git_url(shell, pip, sources, tmp_path):
    author = "-c user.name=poolfold -c user.email=poolfold@example.invalid"
    shell(f"git init && git add . && git {author} commit --message=sources", sources)
    pip(f"install git+{sources.as_uri()}")
    assert_runs_the_main_job(shell, tmp_path)


@pytest.mark.rebuilds
def test_the_readme_command(shell, sources):
    assert shell("scripts/demo", sources).count("exact") == 3
