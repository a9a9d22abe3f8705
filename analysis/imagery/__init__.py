"""Reading, writing and transforming rasters. Nothing else opens one."""
