"""What set-up and CMake choose, and refuse, on made-up machines. Nothing is downloaded."""

import platform
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BASICS = "bash cat cksum cut df dirname echo flock getconf head mkdir rm sort tail touch uname"


class Machine(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        (self.root / "bin").mkdir()

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def program(self, name, script):
        (self.root / "bin" / name).unlink(missing_ok=True)
        self.write(f"bin/{name}", f"#!/bin/sh\n{script}\n")
        (self.root / "bin" / name).chmod(0o755)


class SetupTest(Machine):
    def setUp(self):
        super().setUp()
        for name in BASICS.split():
            (self.root / "bin" / name).symlink_to(shutil.which(name))
        for name in ("tools/setup", "tools/environment", "tests/python/requirements.txt"):
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, self.root / name)
        shutil.copytree(ROOT / "tools/conda", self.root / "tools/conda")

    def bash(self, script, **variables):
        variables |= {"PATH": str(self.root / "bin"), "HOME": str(self.root)}
        words = [self.root / "bin/bash", "-euo", "pipefail", "-c", script]
        return subprocess.run(
            words, cwd=self.root, env=variables, capture_output=True, text=True, check=False
        )

    def chosen(self, **variables):
        script = ". tools/environment; echo $MLTRADE_PACKAGES $MLTRADE_CUDA $MLTRADE_ARCHITECTURES"
        return self.bash(script, **variables).stdout.split()

    def cards(self, *rows):
        self.program("nvidia-smi", "\n".join(f"echo '{row}'" for row in rows))

    def refusal(self, **variables):
        done = self.bash("tools/setup", **variables)
        self.assertEqual(done.returncode, 1)
        self.assertEqual(list(self.root.glob(".cache/mltrade/**/*-[0-9]*.*")), [])
        return done.stderr

    def test_cuda_is_built_for_the_cards_that_can_run_it(self):
        self.assertEqual(self.chosen(), ["system", "OFF"])
        self.cards("8.9, 580.65.06", "9.0, 580.65.06", "8.9, 580.65.06", "6.1, 580.65.06")
        self.program("nvcc", "echo release 12.8")
        self.assertEqual(self.chosen(), ["system", "OFF"])
        self.assertIn("nvcc of CUDA 13", self.bash(". tools/environment").stderr)
        self.program("nvcc", "echo release 13.0")
        self.assertEqual(self.chosen(CDPATH="."), ["system", "ON", "89;90a-real;90-virtual"])
        self.assertEqual(self.chosen(CUDAARCHS="80"), ["system", "ON", "80"])
        self.assertEqual(self.chosen(MLTRADE_CUDA="ON"), ["system", "ON"])
        self.assertEqual(self.chosen(MLTRADE_CUDA="OFF"), ["system", "OFF"])
        self.cards("NVIDIA-SMI has failed")
        self.assertEqual(self.chosen(), ["system", "OFF"])

    def test_a_shell_that_has_chosen_can_choose_again(self):
        script = """before=$PATH
            MLTRADE_PACKAGES=conda && . tools/environment && [[ $CXX = *conda-cpu* ]]
            MLTRADE_CUDA=ON && . tools/environment
            [[ $PATH$CMAKE_PREFIX_PATH != *conda-cpu* && $CUDACXX = *conda-cuda* ]]
            MLTRADE_PACKAGES=system && . tools/environment
            [[ $PATH = "$before" ]] && echo "${CXX:-none} $CMAKE_PREFIX_PATH"
        """
        self.assertEqual(self.bash(script, CMAKE_PREFIX_PATH="/own").stdout, "none /own\n")

    def test_run_follows_the_card_until_the_user_chooses(self):
        shutil.copy(ROOT / "run", self.root)
        self.write("tools/setup", "#!/bin/sh\n")
        self.program("nproc", "echo 1")
        self.program("nvcc", "echo release 13.0")
        self.program(
            "cmake", '[ "$1" = --build ] || { echo "$4 $5" >>calls; touch build/build.ninja; }'
        )
        self.bash("./run || ./run")
        self.cards("8.6, 580.65.06")
        self.bash("./run || MLTRADE_CUDA=OFF ./run || ./run")
        self.assertEqual(
            (self.root / "calls").read_text().split(),
            ["-DML_CUDA=OFF", "-DML_CUDA=ON", "-DCMAKE_CUDA_ARCHITECTURES=86", "-DML_CUDA=OFF"],
        )

    def test_an_old_driver_gets_a_cpu_build_and_a_note(self):
        self.cards("8.6, 550.54.14")
        self.assertEqual(self.chosen(), ["system", "OFF"])
        self.assertIn("driver 550.54.14", self.bash(". tools/environment").stderr)

    @unittest.skipUnless(platform.machine() == "x86_64", "the environment is for x86-64")
    def test_conda_is_used_unless_the_machine_was_set_up_without(self):
        self.program("micromamba", "exit 1")
        self.assertEqual(self.chosen(), ["conda", "OFF"])
        (self.root / ".cache/mltrade/torch-2.11.0/torch").mkdir(parents=True)
        self.assertEqual(self.chosen(), ["system", "OFF"])
        self.write("build/.chosen", "conda ON\n")
        self.assertEqual(self.chosen(), ["conda", "ON"])
        self.assertEqual(self.chosen(MLTRADE_PACKAGES="system"), ["system", "ON"])

    @unittest.skipUnless(platform.machine() == "x86_64", "the environment is for x86-64")
    def test_an_environment_that_was_cut_off_is_made_again(self):
        self.program("df", "echo 99999999")
        self.program("micromamba", 'echo "$@" >>calls; mkdir -p "$4"; echo no solution; exit 1')
        for _ in range(2):
            said = self.refusal(MLTRADE_PACKAGES="conda", MLTRADE_CUDA="OFF")
            self.assertRegex(said, "no solution\n.*micromamba could not install")
        first, second = (self.root / "calls").read_text().splitlines()
        self.assertEqual(first, second)
        self.assertNotIn("--quiet", first)
        self.assertRegex(first, r"^create .*/build.txt --file \S*/cpu.txt$")

    def test_what_is_missing_is_named_before_anything_is_downloaded(self):
        self.program("df", "echo 99999999")
        self.assertIn("missing: c++ cmake ninja", self.refusal())
        self.assertIn("with micromamba", self.refusal(MLTRADE_PACKAGES="conda"))
        self.assertIn("use ON or OFF", self.refusal(MLTRADE_CUDA="yes"))
        self.program("df", "echo 3200000")
        self.assertRegex(self.refusal(), "8 GB are needed .* and 3 are free")
        self.program("getconf", "echo glibc 2.17")
        self.assertIn("glibc 2.28", self.refusal())


class CudaTest(Machine):
    def configure(self, nvcc, runtime, *options):
        """With an nvcc of that release, and a LibTorch that needs that runtime."""
        self.program("nvcc", f"echo 'Cuda compilation tools, release {nvcc}, V{nvcc}.1'")
        self.write("torch/include/ATen/ATen.h", "")
        if runtime:
            self.write("torch/lib/libc10_cuda.so", f"\0libc10.so\0{runtime}\0")
        project = f'project(probe NONE)\ninclude("{ROOT}/cmake/Cuda.cmake")\n'
        report = 'message(NOTICE "ML_CUDA=${ML_CUDA}")\n'
        self.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.25)\n" + project + report)
        words = ["cmake", "-G", "Ninja", "-B", "build", "--fresh"]
        words += [f"-DML_TORCH_INCLUDE={self.root}/torch/include"]
        words += [f"-DCMAKE_CUDA_COMPILER={self.root}/bin/nvcc", *options]
        done = subprocess.run(words, cwd=self.root, capture_output=True, text=True, check=False)
        return done.returncode, " ".join(done.stderr.split())

    def test_what_is_not_for_cuda_13_gives_a_cpu_build_or_an_error_that_says_why(self):
        for nvcc, runtime, cause in [
            ("13.0", None, "is for the CPU only"),
            ("12.8", "libcudart.so.13", "is for CUDA 12.8, not 13"),
            ("13.0", "libcudart.so.12", "needs 'libcudart.so.12'"),
            ("13.0", "libcudart-218eec4c.so.12", "needs 'libcudart-218eec4c.so.12'"),
        ]:
            with self.subTest(cause):
                code, text = self.configure(nvcc, runtime)
                self.assertEqual(code, 0)
                self.assertRegex(text, f"for the CPU only, because .*{cause}.* ML_CUDA=OFF")
                code, text = self.configure(nvcc, runtime, "-DML_CUDA=ON")
                self.assertEqual(code, 1)
                self.assertRegex(text, f"CUDA was asked for, but .*{cause}")


if __name__ == "__main__":
    unittest.main()
