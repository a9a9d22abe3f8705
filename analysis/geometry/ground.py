"""Distances on the ground, whatever the coordinate system."""

from typing import TypeAlias

import pyproj
import rasterio.crs

Crs: TypeAlias = pyproj.CRS | rasterio.crs.CRS | None  # a layer's, a raster's, or none


def metres_per_unit(crs: Crs, x: float, y: float) -> tuple[float, float]:
    """Ground metres in one unit of x and of y near a point; 1 where there is no CRS."""
    if crs is None:
        return 1.0, 1.0
    system = pyproj.CRS.from_user_input(crs)
    nominal = float(system.axis_info[0].unit_conversion_factor)
    if system.geodetic_crs is None:
        return nominal, nominal
    step = 1e-5 if system.is_geographic else 1.0
    to_degrees = pyproj.Transformer.from_crs(system, system.geodetic_crs, always_xy=True)
    lon, lat = to_degrees.transform([x, x + step, x], [y, y, y + step])
    ellipsoid = system.get_geod() or pyproj.Geod(ellps="WGS84")
    _, _, lengths = ellipsoid.inv([lon[0]] * 2, [lat[0]] * 2, lon[1:], lat[1:])
    along_x, along_y = (float(length) / step for length in lengths)
    # Users take a UTM metre for a metre. Web Mercator's can be half of one.
    if system.is_projected and not abs(along_x / nominal - 1) > 0.005:
        return nominal, nominal
    return along_x, along_y
