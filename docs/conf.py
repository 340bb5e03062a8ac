"""Sphinx settings for the manual. Build it with `sphinx-build -q -W docs site`, which needs no network."""

from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml

project = html_title = "dynamatch"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]
html_theme = "furo"
html_show_copyright = html_copy_source = False
html_math_renderer = "mathml"
html_static_path = html_css_files = ["site.css"]
smartquotes = False  # They would turn the hyphens of an option into a dash.

# Links to headings and ```math blocks are written as GitHub shows them.
myst_heading_anchors = 3
myst_fence_as_directive = ["math"]

default_role = "literal"
autodoc_default_options = {"members": True, "inherited-members": "BaseException,Env,tuple"}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"


def write_mathml(translator, node):
    """Browsers draw MathML themselves, so equations show on a computer with no network too."""
    translator.body.append(tex2mathml(node.astext(), as_block=isinstance(node, nodes.math_block)))
    raise nodes.SkipNode


def skip_tuple_fields(app, what, name, member, skip, options):
    """A named tuple's own docstring describes its fields."""
    return skip or str(member.__doc__).startswith("Alias for field number")


def setup(app):
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
    app.connect("autodoc-skip-member", skip_tuple_fields)
