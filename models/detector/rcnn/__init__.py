"""The architecture `fast`: a slimmed Mask R-CNN."""
