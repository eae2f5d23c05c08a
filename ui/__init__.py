"""The page, and the named endpoints: a Gradio app beside the API."""

from ui.gradio_private import open_tunnel
from ui.mounting import mount_page

__all__ = ["mount_page", "open_tunnel"]
