"""The page: Gradio holds the tabs and carries their events, and assets/page draws them."""

from ui.page import mount_page

__all__ = ["mount_page"]
