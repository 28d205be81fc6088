"""From one backbone's raw timings to the figures that are published."""

from dataclasses import dataclass
from statistics import median

OURS = "t3a"
CEILING = "ceiling"
TITLES = {
    "eager": "PyTorch, eager",
    "channels-last": "PyTorch, channels-last",
    "compiled": "PyTorch, torch.compile",
    "onnxruntime": "onnxruntime fp32, as in tutorials",
    "openvino": "OpenVINO int8, no adaptation",
    OURS: "t3a run, adapting and storing",
    "bare": "t3a's decoder and featurizer alone",
    CEILING: "Ceiling",
}


@dataclass(frozen=True)
class Timings:
    backbone: str
    runs: dict[str, list[dict]]  # by contender, one for each round
    photos: int
    cores: int

    @classmethod
    def of(cls, figures: dict) -> list["Timings"]:
        photos, cores = figures["sizes"]["photos"], figures["machine"]["cores"]
        return [cls(name, figures["runs"][name], photos, cores) for name in figures["backbones"]]

    @property
    def title(self) -> str:
        return self.backbone.replace("resnet", "ResNet-")

    @property
    def contenders(self) -> list[str]:
        return [name for name in TITLES if ("stages" if name == CEILING else name) in self.runs]

    def typical(self, name: str, figure: str) -> float:
        return median(run[figure] for run in self.runs[name])

    def rates(self, name: str) -> list[float]:
        """Photos a second in each round, start-up included. A shorter run's loop is scaled up; its start-up is not."""
        if name == CEILING:
            return [self.cores / (run["decoding"] + run["featurizer"]) for run in self.runs["stages"]]
        if name == OURS:  # a command shows no loop; a run on one photo shows everything else
            start = self.typical("start run", "wall")
            scaled = (
                start + (run["wall"] - start) * (self.photos - 1) / (run["photos"] - 1) for run in self.runs[name]
            )
        else:
            scaled = (run["wall"] + run["loop"] * (self.photos / run["photos"] - 1) for run in self.runs[name])
        return [self.photos / seconds for seconds in scaled]

    def rate(self, name: str) -> float:
        return median(self.rates(name))

    def megabytes(self, name: str) -> float:
        return max(run["memory"] for run in self.runs[name]) / 1e6

    def best_frame_rate(self, name: str) -> float:
        return max(int(batch) / self.typical(name, batch) for batch in self.runs[name][0] if batch.isdigit())
