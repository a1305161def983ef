"""The HTML templates, in which every value is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined

templates = Environment(
    loader=PackageLoader("ecpe.report", "web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
