"""The words for when the model does more work than its result needs."""

from corewise.analyse.causes.anomaly_detection import DetectsAnomalies
from corewise.analyse.causes.costly_optimizer import Updating
from corewise.analyse.causes.dense_embedding import DenseTable
from corewise.analyse.causes.one_sample import OneAtATime
from corewise.analyse.causes.padding import Padded
from corewise.analyse.causes.slow_dtype import SlowDtype
from corewise.analyse.causes.unused_gradients import NoBackward, StrayGradients
from corewise.report import words
from corewise.report.causes.base import Wording, wording
from corewise.settings import SETTINGS


@wording.register
def _slow_dtype(seen: SlowDtype) -> Wording:
    remedy = "Keep the model and its inputs in float32, as with `model.float()`"
    if seen.is_autocast:
        remedy = "Turn autocast, or mixed precision, off on this CPU"
    return Wording(
        f"It computes in {seen.dtype}, which this CPU is slow at.",
        f"Operators in {seen.dtype} take {seen.share:.0%} of the time. The heaviest, "
        f"{words.operator(seen.operator)}, ran {seen.operator.float32_gain:.1f}× as fast in "
        "float32.",
        f"{remedy}; the results will differ a little.",
    )


@wording.register
def _detects_anomalies(seen: DetectsAnomalies) -> Wording:
    return Wording(
        "Anomaly detection, which is meant for debugging, is on.",
        "It records a traceback for every operation and checks every gradient, which takes "
        f"{seen.share:.0%} of the time or more.",
        "Turn it off, until a NaN has to be found.",
    )


@wording.register
def _no_backward(seen: NoBackward) -> Wording:
    cost = "That costs memory, but no time that we could measure."
    if seen.gain:
        cost = f"Without that, a call ran {seen.gain:.1f}× as fast."
    return Wording(
        "It prepares for gradients that it never computes.",
        f"Its {seen.model} keeps what a backward pass needs, and none follows. {cost}",
        "Call the model inside `with torch.inference_mode():`.",
    )


@wording.register
def _stray_gradients(seen: StrayGradients) -> Wording:
    return Wording(
        "It computes gradients that no optimizer uses.",
        f"{seen.stray_share:.0%} of the weights that get gradients are in no optimizer, and the "
        f"backward pass takes {seen.backward_share:.0%} of the time.",
        "Freeze those weights with `requires_grad_(False)`, or run that part under "
        "`torch.no_grad()`.",
    )


@wording.register
def _one_at_a_time(seen: OneAtATime) -> Wording:
    remedy = "If the samples do not depend on each other, stack them and call the model once."
    if seen.is_from_loader:
        remedy = "Raise the loader's `batch_size`; in training that changes what is learnt."
    return Wording(
        "It gives the model one sample at a time.",
        f"With a batch, its {seen.model} ran {seen.gain:.1f}× as fast for each sample.",
        remedy,
    )


@wording.register
def _padded(seen: Padded) -> Wording:
    evidence = f"{seen.share:.0%} of the positions that the model computes are padding"
    remedy = "Put samples of like length in one batch."
    if seen.is_fixed_length:
        evidence += f", and {seen.spare_columns:.0%} lie beyond their batch's longest sample"
        remedy = (
            "Pad each batch only to its longest sample, in a collate function such as "
            "`DataCollatorWithPadding`, and put samples of like length together."
        )
    return Wording("Its inputs are mostly padding.", f"{evidence}.", remedy)


@wording.register
def _dense_table(seen: DenseTable) -> Wording:
    return Wording(
        "It updates a whole embedding at every step.",
        f"A step uses {seen.rows_used:,} of its {seen.rows:,} rows, but {seen.optimizer} and the "
        f"gradient go through all of them, which takes {seen.share:.0%} of the time.",
        "Make it with `sparse=True`, and give it `SparseAdam` or plain `SGD`; momentum and weight "
        "decay then reach only the rows in use.",
    )


@wording.register
def _updating(seen: Updating) -> Wording:
    optimizer, remedy = seen.optimizer, "Use larger batches, so that there are fewer updates."
    evidence = f"The optimizer takes {seen.share:.0%} of the time."
    if optimizer:
        weights = f"{optimizer.weights:,} weights"
        evidence = f"{optimizer.name} takes {seen.share:.0%} of the time, for {weights}."
        tips = (setting.tip_for_optimizer(optimizer.options) for setting in SETTINGS.values())
        remedy = next(filter(None, tips), remedy)
    return Wording("Updating the weights takes much of each step.", evidence, remedy)
