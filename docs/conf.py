"""Build the site with: sphinx-build -W docs docs/_build"""

import re

from docutils import nodes
from latex2mathml.converter import convert
from sphinx_gallery.sorting import ExplicitOrder

import skuda

project = "skuda"
author = copyright = "The skuda developers"
release = skuda.__version__

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
default_role = "literal"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
smartquotes = False  # "auto" in a docstring is a Python string

autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"
numpydoc_show_class_members = False

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    # The other examples need files, a download or a cluster, so they are shown but not run.
    "filename_pattern": r"[\\/](plot_\w+|quickstart|grid_search)\.py$",
    "within_subsection_order": ExplicitOrder(
        ["quickstart.py", "grid_search.py", "plot_diagnostics.py", "plot_imbalance_curve.py", "*"]
    ),
    "download_all_examples": False,
    "write_computation_times": False,
    "show_signature": False,
}

html_theme = "furo"
html_title = f"skuda {release}"
html_static_path = ["_static"]
html_css_files = ["tables.css"]
html_math_renderer = "mathml"
html_show_sourcelink = False


def escape_fitted_names(app, what, name, obj, options, lines):
    """Keep reStructuredText from reading a bare `classes_` in a docstring as a link."""
    code_or_underscore = r"(`+.*?`+|\*\*.*?\*\*|^ *(?:>>>|\.\.\.?) .*)|(?<=\w)_\b"
    lines[:] = [re.sub(code_or_underscore, lambda found: found[1] or r"\_", line) for line in lines]


def write_mathml(translator, node):
    """Browsers draw MathML themselves, where MathJax would have to be fetched."""
    is_block = isinstance(node, nodes.math_block)
    mathml = convert(node.astext(), display="block" if is_block else "inline")
    mathml = mathml.replace("<mi>log</mi>", "<mo>log</mo>")  # an operator gets space around it
    translator.body.append(f"<p>{mathml}</p>" if is_block else mathml)
    raise nodes.SkipNode


def setup(app):
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
    app.connect("autodoc-process-docstring", escape_fitted_names, priority=600)  # after numpydoc
