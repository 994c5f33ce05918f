"""The built-in models. A model, or a family of them, is one file here, and its class carries `@register`."""

from nodebench.registry import import_modules

import_modules(__name__)
