"""What a user asks of a run, and the full recipe that this comes to."""

import math
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from t3a_training.recipes import DEFAULT, find_recipe

PAPER_STEPS = 5001
PAPER_SIZE = 224
STEP_IMAGES = 36  # in one step, over all its domains
STEP_DOMAINS = 12  # with more source domains than this, each step draws from this many
PASSES = 3  # over the training images, in a run of the default length
MIN_STEPS = 150
HEAD_ITERATIONS = 1000  # at most; L-BFGS stops by itself long before

Protocol = Literal["standard", "paper"]


class _Choices(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    backbone: str = "resnet18"
    pretrained: bool = True
    algorithm: str = "erm"
    protocol: Protocol = "standard"
    target: str | None = None
    freeze_backbone: bool = False
    augment: bool = True
    seed: int = Field(default=0, ge=0, lt=2**31)
    batch_norm: Literal["live", "folded"] = "live"
    weight_decay: float = Field(default=0, ge=0)
    dropout: float = Field(default=0, ge=0, lt=1)  # on the features
    settings: dict[str, float] = {}  # the algorithm's own. Options holds those that were given, and Config all.


class Options(_Choices):
    """The options of `t3a train`. None leaves a value to the protocol, the backbone and the data."""

    steps: int | None = Field(default=None, ge=1)
    batch_size: int | None = Field(default=None, ge=1, le=4096)
    learning_rate: float | None = Field(default=None, gt=0)
    image_size: int | None = Field(default=None, ge=8, le=2048)
    validate_every: int | None = Field(default=None, ge=1)
    balance: float | None = Field(default=None, ge=0, le=1)
    looks: int | None = Field(default=None, ge=1, le=2)


class Config(_Choices):
    """Every value that decides a run's result. It is stored, so a later release resumes with the same ones."""

    steps: int  # with a frozen backbone, the most L-BFGS iterations of one fit
    batch_size: int  # images from each domain in a step
    domains: int
    step_domains: int
    learning_rate: float
    head_learning_rate: float
    schedule: Literal["one-cycle", "constant"]
    validate_every: int
    balance: float  # a class's weight in the loss is its count to the power of minus this
    trains_on_all: bool = False  # a recipe's head is judged on what is left out in turn, and then learns that too


def default_backbone(options: Options) -> str:
    """For `t3a train` without --backbone: the default recipe, unless an option speaks of fine-tuning."""
    for_recipes = {"backbone", "target", "freeze_backbone", "augment", "seed", "image_size", "balance", "looks"}
    plain = options.model_copy(update={"algorithm": options.algorithm.lower()})
    return options.backbone if plain.model_dump(exclude_defaults=True, exclude=for_recipes) else DEFAULT


def resolve(options: Options, *, domains: int, training: int, validation: int, batch_norm: bool) -> Config:
    """Fill in what `options` leaves open, from the counts of source domains and images and the kind of backbone."""
    paper = options.protocol == "paper"
    step_domains = domains if paper else min(domains, STEP_DOMAINS)
    batch_size = options.batch_size or (32 if paper else math.ceil(STEP_IMAGES / step_domains))
    step_images = batch_size * step_domains
    if options.freeze_backbone:
        steps = HEAD_ITERATIONS
    else:
        steps = PAPER_STEPS if paper else min(max(PASSES * training // step_images, MIN_STEPS), PAPER_STEPS)
    steps = options.steps or steps
    # The paper's rate was set for torchvision's weights and 5,001 steps. timm's ResNets barely move under it, while
    # transformers and other networks without batch norm forget their pretraining at a rate that suits those.
    rate = 5e-5 if paper else 2e-3 if not options.pretrained else 5e-4 if batch_norm else 5e-5
    rate = options.learning_rate or rate
    # An image costs a third as much in validation as in training, so this keeps validation to a sixth of the time.
    interval = 300 if paper else max(math.ceil(steps / 10), 2 * validation // step_images)
    return Config(
        **options.model_dump(include=set(_Choices.model_fields)),
        steps=steps,
        batch_size=batch_size,
        domains=domains,
        step_domains=step_domains,
        learning_rate=rate,
        head_learning_rate=rate if paper or not options.pretrained else 10 * rate,
        schedule="constant" if paper else "one-cycle",
        validate_every=options.validate_every or interval,
        balance=(0.0 if paper else 0.5) if options.balance is None else options.balance,
        trains_on_all=find_recipe(options.backbone) is not None and not paper,
    )
