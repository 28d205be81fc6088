"""Training algorithms, by the name that `--algorithm` takes, in the order of the T3A paper's Table 1."""

from t3a.base.errors import InputError
from t3a.base.names import match
from t3a_training.algorithms.adversarial import CDANN, DANN
from t3a_training.algorithms.alignment import CORAL, MMD
from t3a_training.algorithms.arm import ARM
from t3a_training.algorithms.base import Algorithm
from t3a_training.algorithms.erm import ERM
from t3a_training.algorithms.group_dro import GroupDRO
from t3a_training.algorithms.invariance import IRM, VREx
from t3a_training.algorithms.mixup import Mixup
from t3a_training.algorithms.mldg import MLDG
from t3a_training.algorithms.mtl import MTL
from t3a_training.algorithms.rsc import RSC
from t3a_training.algorithms.sagnet import SagNet

ALGORITHMS: dict[str, type[Algorithm]] = {
    "erm": ERM,
    "irm": IRM,
    "groupdro": GroupDRO,
    "mixup": Mixup,
    "mldg": MLDG,
    "coral": CORAL,
    "mmd": MMD,
    "dann": DANN,
    "cdann": CDANN,
    "mtl": MTL,
    "sagnet": SagNet,
    "arm": ARM,
    "vrex": VREx,
    "rsc": RSC,
}


def find_algorithm(typed: str) -> str:
    name = match(typed, ALGORITHMS)
    if name is None:
        raise InputError(f"algorithm is {typed!r}; expected one of: {', '.join(ALGORITHMS)}")
    return name
