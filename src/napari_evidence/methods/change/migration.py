"""Models of the kind `change` from version 1 files. They keep the boundary between their levels."""

import numpy as np

from ...core.stored import Record
from .comparison import SENSORS

OLD_RARITY = 0.9


def from_version_1(record: Record) -> Record:
    levels, shares, spread = (record.fields[name] for name in ("levels", "shares", "spread"))
    reach = 3.5
    if record.fields["sensor"] == "optical":
        # There were two levels of change, on the log of the length. The one that wins first is moved to its root.
        odds = OLD_RARITY * np.log(shares[0] / shares[1:])
        boundaries = (levels[0] + levels[1:]) / 2 + spread**2 * odds / (levels[1:] - levels[0])
        kept, boundary = [0, 1 + boundaries.argmin()], boundaries.min()
        usual = (1.3 + record.fields["bands"]) ** 0.25  # the evidence of unchanged ground
        slope = usual * np.exp(boundary / 2) / 2
        levels = 2 * slope - usual + slope * (levels[kept] - boundary)
        shares, spread, reach = shares[kept], max(float(slope * spread), 0.01), 1.0
    rarity = SENSORS[record.fields["sensor"]].rarity
    fields = {"levels": levels, "shares": shares ** (OLD_RARITY / rarity), "spread": spread, "reach": reach}
    return Record(record.kind, record.fields | fields)
