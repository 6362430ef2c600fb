"""Find and repair flipped labels in a training table."""

lazy from reedbed.labels._diagnosis import Diagnosis
lazy from reedbed.labels._estimator import RepairingClassifier
lazy from reedbed.labels._olr import Recovery
lazy from reedbed.labels._poison import Poisoning, poison
lazy from reedbed.labels._repair import repair
lazy from reedbed.labels._repair_codes import repair_codes
lazy from reedbed.labels._repaired import Repair
lazy from reedbed.labels._study import Study, study
lazy from reedbed.labels._verdict import Verdict

__all__ = [
    "Diagnosis",
    "Poisoning",
    "Recovery",
    "Repair",
    "RepairingClassifier",
    "Study",
    "Verdict",
    "poison",
    "repair",
    "repair_codes",
    "study",
]
