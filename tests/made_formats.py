"""The least that OpenSlide takes for each scanner's format. Every writer gives the pixels at 0.495 µm/px."""

import struct
from itertools import product

import imagecodecs
import numpy as np
import pydicom
import tifffile
from pydicom.encaps import encapsulate
from pydicom.uid import JPEGBaseline8Bit, VLWholeSlideMicroscopyImageStorage, generate_uid

from made import LABEL_GREEN, PATIENT, shrunk

SIDE = 150  # of a stored tile
LABEL = np.full((SIDE, SIDE, 3), LABEL_GREEN, np.uint8)
TILED = {"tile": (240, 240), "compression": "jpeg", "metadata": None}
PER_CM = {"resolution": (1e4 / 0.495,) * 2, "resolutionunit": "CENTIMETER"}


def jpeg_tiles(pixels):
    rows, columns = (range(0, size, SIDE) for size in pixels.shape[:2])
    padded = np.pad(pixels, ((0, SIDE), (0, SIDE), (0, 0)), "edge")
    return [imagecodecs.jpeg8_encode(padded[y : y + SIDE, x : x + SIDE].copy(), 92) for y, x in product(rows, columns)]


def write_ndpi(folder, pixels):
    tags = [(65420, "I", 1, 1), (65421, "f", 1, 20), (65422, "i", 1, 0), (65423, "i", 1, 0), (65424, "i", 1, 0)]
    path, strip = folder / "slide.ndpi", {"rowsperstrip": len(pixels), "compression": "jpeg", "metadata": None}
    tifffile.imwrite(path, pixels, description=PATIENT, extratags=tags, **strip, **PER_CM)
    # Hamamatsu's offsets have 64 bits: the first's, the next's, and after that the high half of each tag's.
    data = path.read_bytes()
    count = struct.unpack_from("<H", data, 8)[0]
    directory = data[8 : 10 + 12 * count] + bytes(8 + 4 * count)
    path.write_bytes(data[:4] + struct.pack("<Q", len(data)) + data[12:] + directory)
    return path


def write_leica(folder, pixels, left=600, top=300):
    """The scan lies off the corner of a larger glass slide."""
    height, width, _ = pixels.shape
    xml = f"""<?xml version="1.0"?><scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">
    <collection name="{PATIENT}" sizeX="{495 * (width + 2 * left)}" sizeY="{495 * (height + 2 * top)}"><image>
    <pixels sizeX="{width}" sizeY="{height}"><dimension sizeX="{width}" sizeY="{height}" r="0" ifd="0"/></pixels>
    <view sizeX="{495 * width}" sizeY="{495 * height}" offsetX="{495 * left}" offsetY="{495 * top}"/>
    <scanSettings><objectiveSettings><objective>20</objective></objectiveSettings>
    <illuminationSettings><illuminationSource>brightfield</illuminationSource></illuminationSettings></scanSettings>
    </image></collection></scn>"""
    tifffile.imwrite(folder / "slide.scn", pixels, bigtiff=True, description=xml, **TILED, **PER_CM)
    return folder / "slide.scn"


def write_philips(folder, pixels):
    def attribute(name, value):
        return f'<Attribute Name="{name}">{value}</Attribute>'

    def array(name, kind, content):
        return attribute(name, f'<Array><DataObject ObjectType="{kind}">{content}</DataObject></Array>')

    spacing = attribute("DICOM_PIXEL_SPACING", '"0.000495" "0.000495"')
    levels = array("PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE", "PixelDataRepresentation", spacing)
    scan = array("PIM_DP_SCANNED_IMAGES", "DPScannedImage", attribute("PIM_DP_IMAGE_TYPE", "WSI") + spacing + levels)
    xml = f'<?xml version="1.0"?><DataObject ObjectType="DPUfsImport">{attribute("NAME", PATIENT)}{scan}</DataObject>'
    tifffile.imwrite(folder / "slide.tiff", pixels, description=xml, software="Philips DP v1.0", **TILED)
    return folder / "slide.tiff"


def write_ventana(folder, pixels):
    """Of the kind whose tiles do not overlap."""
    xmp = f'<iScan Magnification="20" ScanRes="0.495" UserName="{PATIENT}"/>'.encode()
    with tifffile.TiffWriter(folder / "slide.bif") as tiff:
        tiff.write(LABEL, description="Label Image", extratags=[(700, "B", len(xmp), xmp)], metadata=None)
        tiff.write(pixels, description="level=0 mag=20 quality=90", **TILED)
    return folder / "slide.bif"


def write_mirax(folder, pixels, left=2, top=1):
    """Only the scanned tiles are stored, that many from the corner. The file itself is a picture with the label."""
    (data := folder / "slide").mkdir()
    rows, columns = (size // SIDE for size in pixels.shape[:2])
    tiles, across = jpeg_tiles(pixels), columns + 2 * left
    places = [(top + row) * across + left + column for row, column in product(range(rows), range(columns))]
    offsets = np.cumsum([0, *map(len, tiles)]).tolist()
    records = [number for each in zip(places, offsets, map(len, tiles), strict=False) for number in (*each, 0)]
    numbers = [15, 0, 19, 0, 27, len(tiles), 0, *records]  # pointers to the one level, its list, and that list's page
    (data / "Index.dat").write_bytes(b"01.02id" + struct.pack(f"<{len(numbers)}i", *numbers))
    (data / "Data0000.dat").write_bytes(b"".join(tiles))
    (data / "Slidedat.ini").write_text(
        f"[GENERAL]\nSLIDE_VERSION=01.03\nSLIDE_ID=id\nSLIDE_NAME={PATIENT}\nOBJECTIVE_MAGNIFICATION=20\n"
        f"IMAGENUMBER_X={across}\nIMAGENUMBER_Y={rows + 2 * top}\n"
        "[HIERARCHICAL]\nHIER_COUNT=1\nNONHIER_COUNT=0\nINDEXFILE=Index.dat\n"
        "HIER_0_NAME=Slide zoom level\nHIER_0_COUNT=1\nHIER_0_VAL_0_SECTION=LEVEL\n"
        "[DATAFILE]\nFILE_COUNT=1\nFILE_0=Data0000.dat\n"
        "[LEVEL]\nIMAGE_CONCAT_FACTOR=0\nOVERLAP_X=0\nOVERLAP_Y=0\nIMAGE_FORMAT=JPEG\nIMAGE_FILL_COLOR_BGR=0\n"
        f"MICROMETER_PER_PIXEL_X=0.495\nMICROMETER_PER_PIXEL_Y=0.495\nDIGITIZER_WIDTH={SIDE}\nDIGITIZER_HEIGHT={SIDE}\n"
    )
    (folder / "slide.mrxs").write_bytes(imagecodecs.jpeg8_encode(LABEL))
    return folder / "slide.mrxs"


def write_dicom(folder, pixels, name="slide"):
    """A file for each of two levels, and one for the label."""
    series = generate_uid(entropy_srcs=[name])
    for suffix, kind, image in (
        ("-label", "LABEL", LABEL),
        ("-2", "VOLUME", shrunk(pixels, 2)),
        ("", "VOLUME", pixels),
    ):
        file, measures, group, tiles = pydicom.Dataset(), pydicom.Dataset(), pydicom.Dataset(), jpeg_tiles(image)
        measures.PixelSpacing = [f"{0.000495 * len(pixels) / len(image):.6f}"] * 2
        group.PixelMeasuresSequence = [measures]
        file.update(
            {
                "SOPClassUID": VLWholeSlideMicroscopyImageStorage,
                "SOPInstanceUID": generate_uid(entropy_srcs=[name, suffix]),
                "SeriesInstanceUID": series,
                "PatientName": PATIENT,
                "ImageType": ["ORIGINAL", "PRIMARY", kind, "NONE"],
                "DimensionOrganizationType": "TILED_FULL",
                "SharedFunctionalGroupsSequence": [group],
                "PhotometricInterpretation": "YBR_FULL_422",
                "TotalPixelMatrixRows": image.shape[0],
                "TotalPixelMatrixColumns": image.shape[1],
                "NumberOfFrames": len(tiles),
                "PixelData": encapsulate(tiles),
            }
            | {"Rows": SIDE, "Columns": SIDE, "SamplesPerPixel": 3, "PlanarConfiguration": 0, "PixelRepresentation": 0}
            | {"BitsAllocated": 8, "BitsStored": 8, "HighBit": 7}
        )
        file.ensure_file_meta()
        file.file_meta.TransferSyntaxUID = JPEGBaseline8Bit
        file.save_as(folder / f"{name}{suffix}.dcm", enforce_file_format=True)
    return folder / f"{name}.dcm"


VENDORS = {
    "hamamatsu": write_ndpi,
    "leica": write_leica,
    "philips": write_philips,
    "ventana": write_ventana,
    "mirax": write_mirax,
    "dicom": write_dicom,
}
