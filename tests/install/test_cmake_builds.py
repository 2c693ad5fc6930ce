"""The manual's CMake commands and C++ programs, as they stand there."""

import re
import shutil
from pathlib import Path

import onnx.parser
import onnxruntime
import pytest

from manual import block, text_of
from support import ROOT

ACLNN_EXAMPLE = "ascend/max_pool3_d/examples/*.cpp"

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")


@pytest.fixture(scope="module")
def sources(cached_sources, home):
    """Shared, so that each test builds only what it adds."""
    return cached_sources(home / "poolfold")


@pytest.fixture(scope="module")
def prefix(shell, sources, home):
    shell(block("docs/cpp.md", "sh"), sources, HOME=home)
    return home / ".local"


def run_the_program(shell, folder, lists, options=""):
    (folder / "main.cpp").write_text(block("docs/cpp.md", "cpp"))
    (folder / "CMakeLists.txt").write_text(lists)
    shell(f"cmake -B build {options} && cmake --build build", folder)
    return shell("build/app", folder)


def test_find_package(shell, prefix, tmp_path):
    lists = block("docs/cpp.md", "cmake")
    assert run_the_program(shell, tmp_path, lists, f"-DCMAKE_PREFIX_PATH={prefix}") == "5 8\n"
    headers = [path.relative_to(prefix) for path in prefix.glob("include/**/*.*")]
    assert sorted(headers) == sorted(path.relative_to(ROOT) for path in ROOT.glob("include/*/*"))


@pytest.mark.usefixtures("prefix")
def test_pkg_config(shell, sources, home):
    assert "fold back into the image" in shell(block("docs/cpp.md", "sh", 1), sources, HOME=home)


@pytest.mark.rebuilds
def test_a_shared_library_exports_only_the_public_interface(shell, exports, sources, tmp_path):
    shell(
        f"cmake -S {sources} -B shared -DBUILD_SHARED_LIBS=ON && cmake --build shared"
        " && cmake --install shared --prefix prefix && rm -r shared",
        tmp_path,
    )
    lists = block("docs/cpp.md", "cmake")
    assert run_the_program(shell, tmp_path, lists, "-DCMAKE_PREFIX_PATH=$PWD/prefix") == "5 8\n"

    headers = "".join(path.read_text() for path in ROOT.glob("include/poolfold/*"))
    declared = re.findall(r"POOLFOLD_API (\w+) [:{]|^POOLFOLD_API [^(]*?(\w+)\(", headers, re.M)
    (library,) = tmp_path.glob("prefix/lib*/libpoolfold.so")
    names = {re.sub(r"[(\[].*", "", name).split("::")[-1] for name in exports(library)}
    functions = {function for _, function in declared if function}
    classes = {kind for kind, _ in declared if kind}
    assert functions <= names
    assert {name.lstrip("~") for name in names} <= functions | classes


@pytest.mark.rebuilds
def test_add_subdirectory(shell, copy_sources, tmp_path):
    copy_sources(tmp_path / "poolfold")
    lists = re.sub("find_package.*# or ", "", block("docs/cpp.md", "cmake"))
    assert run_the_program(shell, tmp_path, lists) == "5 8\n"


@pytest.mark.parametrize("client", [ACLNN_EXAMPLE, "tests/ascend/glue/cann_style_client.cpp"])
def test_aclnn_client_without_an_npu(shell, sources, client):
    commands = block("docs/ascend.md", "sh", 2)
    assert ACLNN_EXAMPLE in commands
    shell(commands.replace(ACLNN_EXAMPLE, client), sources)


def test_ascend_counts(shell, sources):
    commands = block("docs/ascend-model.md", "sh").strip()
    printed = shell(f"({commands}\n) || test $? = 1", sources)
    published = text_of("docs/ascend-estimates.txt")
    assert "peak_nms" in published
    assert printed.endswith(published)


def test_onnxruntime_program(shell, sources, tmp_path):
    log = shell(block("docs/onnxruntime.md", "sh"), sources)
    headers = re.search("ONNX Runtime headers from (.*)", log)[1]
    (runtime,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.1.*")
    (tmp_path / "libonnxruntime.so.1").symlink_to(runtime)
    model = block("docs/onnxruntime.md", "python").split('"""')[1].replace("\n...", "\n")
    onnx.save(onnx.parser.parse_model(model), tmp_path / "model.onnx")
    (tmp_path / "main.cpp").write_text(block("docs/onnxruntime.md", "cpp"))
    shell(f"c++ -std=c++17 main.cpp -I{headers} libonnxruntime.so.1 -Wl,-rpath,$PWD", tmp_path)
    provider = sources / "build/onnxruntime/libpoolfold_onnxruntime.so"
    assert shell(f"./a.out {provider} model.onnx", tmp_path) == "5 4\n"


def test_cuda_program_without_the_back_end_says_so(shell, prefix, tmp_path):
    (tmp_path / "main.cpp").write_text(f"""
        #include <cstdio>
        #include <poolfold/cuda.hpp>
        #include <poolfold/poolfold.hpp>

        int main() try {{
          std::vector<float> tensors[5];
          for (auto& tensor : tensors) tensor.resize(16 * 64 * 112 * 112);
          float *x = &tensors[0][0], *y = &tensors[1][0], *grad = &tensors[2][0];
          float *dx = &tensors[3][0], *workspace = &tensors[4][0];
          const poolfold::cuda::Stream stream{{}};
          {block("docs/cuda.md", "cpp")}
        }} catch (const poolfold::cuda::DeviceError& error) {{
          std::puts(error.what());
        }}
    """)
    build = f"c++ -std=c++17 -pthread main.cpp -I{prefix}/include {prefix}/lib*/libpoolfold.a"
    assert "POOLFOLD_CUDA" in shell(f"{build} && ./a.out", tmp_path)


@needs_nvcc
@pytest.mark.rebuilds
def test_cuda_builds_and_still_runs_on_the_cpu(shell, copy_sources, tmp_path):
    folder = copy_sources(tmp_path / "sources")
    commands = "python3 -m venv ../env && source ../env/bin/activate\n" + block(
        "docs/cuda.md", "sh"
    )
    assert shell(commands + "poolfold demo", folder).count("exact") == 3
