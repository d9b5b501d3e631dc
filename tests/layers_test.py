"""Includes point one way: from each library and each folder to those that are listed before it."""

import re
import unittest
from itertools import takewhile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

MAY_USE = {
    "base": [],
    "runtime": ["base"],
    "core": ["base"],
    "dqn": ["base", "core"],
    "ppo": ["base", "core"],
    "direct": ["base", "core"],
    "supervised": ["base", "core"],
    "infra": ["base", "core", "runtime"],
}
NAMES_THE_MODELS = "ml-infra/src/infra/catalog.cpp"

# From the bottom up. "." stands for the files at a library's top, and a header for the folder of
# its name. A folder named cpu, cuda or detail belongs to the one that it is in.
FOLDERS = {
    "base": """. options statistics statistics/modes statistics/series_modes storage
        search market/data policy
        market/features market/execution market/account market market/portfolio
        market/replay market/backtest market/signal
        market/synthetic verdict""",
    "runtime": ".",
    "core": """memory safety device tensor optim nn env statistics
        training inference models""",
    "dqn": "replay exploration learner .",
    "ppo": "learner .",
    "direct": "learner .",
    "supervised": ". recurrence network models options trainer training entries linear_entry",
    "infra": """text data/data_options data/cells data/bytes data/tables data/layout
        data/series data/quotes data monitoring config storage evaluation report tasks backtests training
        export prediction studies serving catalog doctor .""",
}


def layer_of(path):
    """The library and the folder of "ml/base/market/step.hpp" or "base/market/market.cpp"."""
    library, *parts = path.removeprefix("ml/").split(".")[0].split("/")
    listed = FOLDERS[library].split()
    if "/".join(parts) in listed:
        return library, "/".join(parts)
    folders = takewhile(lambda part: part not in ("cpu", "cuda", "detail"), parts[:-1])
    return library, "/".join(folders) or "."


def faults_of(file, includes):
    """`file` is relative to the root, and each include has its quotes or brackets."""
    library, folder = layer_of(re.sub(r"^ml-\w+/(include|src)/", "", file))
    order = FOLDERS[library].split()
    if folder not in order:
        yield f"{file}: list the folder {library}/{folder} in {Path(__file__).name}"
        return
    for include in includes:
        path = include[1:-1]
        first = path.removeprefix("ml/").split("/")[0]
        if "/include/" in file and include.startswith('"'):
            yield f"{file}: a public header must not include the private {include}"
        elif re.match("ATen|c10|torch|cuda", first) and library in ("base", "runtime"):
            yield f"{file}: ml::{library} must build without LibTorch and CUDA: {include}"
        elif first == library and layer_of(path)[1] in order[order.index(folder) + 1 :]:
            yield f"{file}: {folder} must not use {layer_of(path)[1]}, above it: {include}"
        elif first in MAY_USE.keys() - {library, *MAY_USE[library]} and file != NAMES_THE_MODELS:
            yield f"{file}: ml::{library} must not use ml::{first}: {include}"


class LayersTest(unittest.TestCase):
    maxDiff = None

    def test_the_source_keeps_to_the_layers(self):
        found = [*ROOT.glob("ml-*/include/ml/**/*.*"), *ROOT.glob("ml-*/src/**/*.*")]
        files = [file for file in found if file.suffix in (".h", ".hpp", ".cpp", ".cu", ".cuh")]
        self.assertGreater(len(files), 100)
        faults = []
        for file in files:
            includes = re.findall(r'^#include ([<"].*[>"])', file.read_text(), re.MULTILINE)
            faults += faults_of(str(file.relative_to(ROOT)), includes)
        self.assertEqual(faults, [], "\n" + "\n".join(faults))

    def test_each_kind_of_fault_is_found(self):
        for file, include in [
            ("ml-core/src/base/market/data/bars.cpp", "<ml/base/market/step.hpp>"),
            ("ml-core/src/base/status.cpp", "<ATen/ATen.h>"),
            ("ml-core/include/ml/base/policy.hpp", '"base/finite.hpp"'),
            ("ml-infra/src/infra/tasks/task.cpp", '"infra/training/training.hpp"'),
            ("ml-infra/src/infra/tasks/task.cpp", "<ml/dqn/trainer.hpp>"),
            ("ml-infra/src/infra/unlisted/new.cpp", "<vector>"),
        ]:
            self.assertEqual(len(list(faults_of(file, [include]))), 1, (file, include))


if __name__ == "__main__":
    unittest.main()
