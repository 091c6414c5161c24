"""The narrative task uses the gated GAT's exporter."""

from speechdx_export.graphs.cookie_theft import export_model, export_shared_files

__all__ = ["export_model", "export_shared_files"]
