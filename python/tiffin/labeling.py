"""Views that hold labels."""

from __future__ import annotations

import enum
from typing import Any

from tiffin._definition import JsonObject, given
from tiffin.feature_view import FeatureView


class ConflictPolicy(enum.Enum):
    """Which of several labels for one key counts. Tiffin has only the first."""

    LAST_WRITE_WINS = "last_write_wins"
    LABELER_PRIORITY = "labeler_priority"
    MAJORITY_VOTE = "majority_vote"


class LabelView(FeatureView):
    """A view that labels are pushed to. It takes `FeatureView`'s arguments too."""

    def __init__(
        self,
        *,
        labeler_field: str = "labeler",
        conflict_policy: ConflictPolicy = ConflictPolicy.LAST_WRITE_WINS,
        reference_feature_view: str | None = None,
        **arguments: Any,
    ) -> None:
        super().__init__(**arguments)
        self.conflict_policy = ConflictPolicy(conflict_policy)
        if self.conflict_policy is not ConflictPolicy.LAST_WRITE_WINS:
            raise self._refuse(
                str(self.conflict_policy),
                "settle conflicts before pushing, and use ConflictPolicy.LAST_WRITE_WINS",
            )
        # These two are only notes, so they are stored as attrs.
        self.attrs.update(
            given(
                labeler_field=labeler_field != "labeler" and labeler_field,
                reference_feature_view=reference_feature_view,
            )
        )

    @property
    def labeler_field(self) -> str:
        return self.attrs.get("labeler_field", "labeler")

    @property
    def reference_feature_view(self) -> str:
        return self.attrs.get("reference_feature_view", "")

    def _to_json(self) -> JsonObject:
        return {**super()._to_json(), "label_view": True}
