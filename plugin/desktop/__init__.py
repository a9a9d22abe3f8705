"""What only the QGIS desktop shows: the menu, the panel and labelling."""
