"""Folders of stills and clips, as cameras leave them on their cards."""
