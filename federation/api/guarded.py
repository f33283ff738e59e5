"""The labels and annotations that neither an override nor a script may change."""

from federation.api import marks

# Only the member's copy is asked for retain-replicas, so an override can give it to the members that autoscale.
_GUARDED = {
    value for name, value in vars(marks).items() if name.isupper() and isinstance(value, str) and "/" in value
} - {marks.RETAIN_REPLICAS}


def guarded(entries: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in entries.items() if key in _GUARDED or key.startswith(f"{marks.DOMAIN}/")}
