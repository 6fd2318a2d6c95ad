"""Small files of microscopes and scanners. ND2 and LIF have no public writer, so they are put together here."""

import json
import struct
from pathlib import Path

import h5py
import mrcfile
import numpy as np
import pydicom
import SimpleITK as sitk
from pylibCZIrw import czi

SPACING = (2.0, 0.5, 0.5)
NAMES = ("DAPI", "GFP")


def two_fields():
    """Two volumes of two channels, each with a bright box of its own: axes position, c, z, y and x."""
    pixels = np.random.default_rng(0).integers(100, 140, (2, 2, 5, 30, 36), np.uint16)
    pixels[0, :, :, 5:15, 8:22] += 900
    pixels[1, :, :, 12:26, 20:30] += 900
    return pixels


def _nd2_values(values):
    parts = []
    for name, value in values.items():
        label = f"{name}\0".encode("utf-16-le")
        if isinstance(value, dict):
            inner = _nd2_values(value)
            kind, data = (
                11,
                struct.pack("<IQ", len(value), 14 + len(label) + len(inner)) + inner + bytes(8 * len(value)),
            )
        elif isinstance(value, str):
            kind, data = 8, f"{value}\0".encode("utf-16-le")
        else:
            kind, code = {bool: (1, "?"), int: (3, "<I"), float: (6, "<d")}[type(value)]
            data = struct.pack(code, value)
        parts.append(bytes([kind, len(label) // 2]) + label + data)
    return b"".join(parts)


def write_nd2(path, fields, height=None):
    positions, channels, depth, rows, columns = fields.shape
    size = {"uiWidth": columns, "uiWidthBytes": 2 * channels * columns, "uiHeight": height or rows, "uiComp": channels}
    size |= {"uiBpcInMemory": 16, "uiBpcSignificant": 16, "uiSequenceCount": positions * depth}
    planes = {
        f"a{index}": {"sDescription": name, "pFluorescentProbe": {"m_sName": name}} for index, name in enumerate(NAMES)
    }
    picture = {"bCalibrated": True, "dCalibration": SPACING[2], "sPicturePlanes": {"uiCount": 2, "sPlaneNew": planes}}
    points = {f"i{index}": {"dPosName": f"field {index}"} for index in range(positions)}
    stack = {"eType": 4, "uLoopPars": {"uiCount": depth, "dZStep": SPACING[0]}}
    loops = {"eType": 2, "uLoopPars": {"Points": points}, "ppNextLevelEx": {"i0": stack}}
    frames = np.moveaxis(fields, 1, -1).reshape(positions * depth, -1)
    chunks = {
        b"ImageAttributesLV!": _nd2_values({"SLxImageAttributes": size}),
        b"ImageMetadataSeqLV|0!": _nd2_values({"SLxPictureMetadata": picture}),
        b"ImageMetadataLV!": _nd2_values({"SLxExperiment": loops}),
        **{b"ImageDataSeq|%d!" % index: bytes(8) + frame.tobytes() for index, frame in enumerate(frames)},
    }

    def chunk(name, data, room=4072):
        return struct.pack("<IIQ", 0x0ABECEDA, room, len(data)) + name.ljust(room, b"\0") + data

    file, listing = chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0"), 32), b""
    for name, data in chunks.items():
        listing += name + struct.pack("<QQ", len(file), len(data))
        file += chunk(name, data)
    listing += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(file))
    Path(path).write_bytes(file + chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", listing))


def write_lif(path, fields, height=None, dimensions=(3, 2, 1)):
    """`dimensions` are Leica's numbers for the axes after the channels: 1 is x, 2 y, 3 z and 4 time."""
    elements = blocks = ""
    for index, field in enumerate(fields):
        channels = "".join(
            f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="16" NameOfMeasuredQuantity="" Min="0" '
            f'Max="65535" Unit="" LUTName="{name}" IsLUTInverted="0" BytesInc="{c * field[0].nbytes}" BitInc="0"/>'
            for c, name in enumerate(NAMES)
        )
        counts = (field.shape[1], height or field.shape[2], field.shape[3])
        strides = (2 * counts[1] * counts[2], 2 * counts[2], 2)
        axes = "".join(
            f'<DimensionDescription DimID="{axis}" NumberOfElements="{count}" Origin="0" '
            f'Length="{(count - 1) * step * 1e-6}" Unit="m" BytesInc="{stride}" BitInc="0"/>'
            for axis, count, step, stride in zip(dimensions, counts, SPACING, strides, strict=True)
        )
        elements += (
            f'<Element Name="field {index}"><Data><Image><ImageDescription><Channels>{channels}</Channels>'
            f"<Dimensions>{axes}</Dimensions></ImageDescription></Image></Data>"
            f'<Memory Size="{field.nbytes}" MemoryBlockID="MemBlock_{index}"/></Element>'
        )
    xml = f'<LMSDataContainerHeader Version="2"><Element Name="a"><Children>{elements}</Children></Element>'
    text = f"{xml}</LMSDataContainerHeader>".encode("utf-16-le")
    blocks = b"".join(
        struct.pack("<IIBQBI", 0x70, 34, 0x2A, field.nbytes, 0x2A, 10)
        + f"MemBlock_{index}".encode("utf-16-le")
        + field.tobytes()
        for index, field in enumerate(fields)
    )
    Path(path).write_bytes(struct.pack("<IIBI", 0x70, len(text) + 5, 0x2A, len(text) // 2) + text + blocks)


def write_czi(path, fields):
    with czi.create_czi(str(path)) as file:
        for scene, c, z in np.ndindex(fields.shape[:3]):
            file.write(fields[scene, c, z], (100 * scene - 40, 7), {"C": c, "Z": z}, scene=scene)
        sizes = {f"scale_{axis}": size * 1e-6 for axis, size in zip("zyx", SPACING, strict=True)}
        file.write_metadata(channel_names=dict(enumerate(NAMES)), **sizes)


def write_hdf5(path, fields):
    steps = dict(zip("zyx", SPACING, strict=True))
    tags = [{"key": key, "typeFlags": 2 - (key == "c"), "resolution": steps.get(key, 0)} for key in "zyxc"]
    with h5py.File(path, "w") as file:
        for index, field in enumerate(fields):
            stored = file.create_dataset(f"field {index}", data=np.moveaxis(field, 0, -1), compression="gzip")
            stored.attrs["axistags"] = json.dumps({"axes": tags})


def write_mrc(path, volume):
    with mrcfile.new(path, volume) as file:
        file.voxel_size = SPACING[::-1]
        file.header.origin = (10, 20, 30)


def oblique(volume):
    image = sitk.GetImageFromArray(volume, isVector=volume.ndim > 3)
    image.SetSpacing(SPACING[::-1])
    image.SetOrigin((10, -20, 30))
    image.SetDirection(sitk.Euler3DTransform((0, 0, 0), 0.3, 0, 2).GetMatrix())
    return image


def write_itk(path, volume, packed=False):
    sitk.WriteImage(oblique(volume), str(path), packed)


def dicom_slice(plane, uid="1.2.3", **attributes):
    header = pydicom.Dataset()
    header.set_pixel_data(plane, "MONOCHROME2", 16)
    header.SOPClassUID, header.Modality, header.SeriesInstanceUID = pydicom.uid.CTImageStorage, "CT", uid
    header.PixelSpacing, header.RescaleSlope, header.RescaleIntercept = list(SPACING[1:]), 1, 0
    header.update(attributes)
    return header


def write_dicom(folder, volume, uid="1.2.3", ending=".dcm", **attributes):
    """The names and numbers of the files run against the slices."""
    image = oblique(volume)
    Path(folder).mkdir(exist_ok=True)
    for z, plane in enumerate(volume):
        header = dicom_slice(plane, uid, InstanceNumber=99 - z, **attributes)
        header.ImagePositionPatient = [round(at, 5) for at in image.TransformIndexToPhysicalPoint((0, 0, z))]
        header.ImageOrientationPatient = np.reshape(image.GetDirection(), (3, 3)).T[:2].round(7).ravel().tolist()
        header.save_as(Path(folder, f"{uid}.{99 - z}{ending}"), enforce_file_format=True)
