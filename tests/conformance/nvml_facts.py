"""Asks NVML what monitoring and serving code asks. nvml_facts.h100.txt has an H100's answers.

Readings that change, or that differ from card to card, are only compared with the driver's or with their range.
"""

import ctypes
import struct
from ctypes import byref, c_char_p, c_int, c_uint, c_void_p, create_string_buffer

nvml, cuda = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.CDLL("libcuda.so.1")
card = c_void_p()


def of_driver(function):
    text = create_string_buffer(256)
    getattr(cuda, function)(text, 256, 0)
    return text.value.decode()


def attribute(number):
    value = c_int()
    cuda.cuDeviceGetAttribute(byref(value), number, 0)
    return value.value


def numbers(function, *arguments, count=1, judge=None):
    outputs = [c_uint(77) for _ in range(count)]
    status = getattr(nvml, f"nvmlDeviceGet{function}")(card, *arguments, *map(byref, outputs))
    values = [output.value for output in outputs]
    shown = ["card" if argument is card else argument for argument in arguments]
    print(function, *shown, "=", status, judge(*values) if judge and not status else values)


def texts():
    text = create_string_buffer(96)
    print("Name =", nvml.nvmlDeviceGetName(card, text, 96), text.value.decode() == of_driver("cuDeviceGetName"))
    print("Name, with no room =", nvml.nvmlDeviceGetName(card, text, 4), nvml.nvmlDeviceGetName(card, None, 96))
    print("NVMLVersion =", nvml.nvmlSystemGetNVMLVersion(text, 96), text.value.decode()[:6])
    version = c_int()
    print("CudaDriverVersion =", nvml.nvmlSystemGetCudaDriverVersion(byref(version)), version.value)


def place_on_the_bus():
    for form in ("", "_v2", "_v3"):
        about = create_string_buffer(b"\x55" * 80, 80)
        status = getattr(nvml, f"nvmlDeviceGetPciInfo{form}")(card, about)
        legacy, *place, kind, _, longer = struct.unpack_from("16s5I32s", about)
        is_the_drivers = legacy.split(b"\0")[0].decode().upper() == of_driver("cuDeviceGetPCIBusId").upper()
        has_longer = longer.split(b"\0")[0] == b"0000" + legacy.split(b"\0")[0]
        same_place = place == [attribute(50), attribute(33), attribute(34)]
        print(f"PciInfo{form} =", status, is_the_drivers, same_place, kind == attribute(139), has_longer, about.raw[70])


def readings():
    rates = (c_uint * 2)(777, 777)
    print("UtilizationRates =", nvml.nvmlDeviceGetUtilizationRates(card, rates), max(rates) <= 100)
    for version in (1 << 24 | 12, 0):
        reading = (c_uint * 3)(version, 0, 0)
        print("TemperatureV =", nvml.nvmlDeviceGetTemperatureV(card, reading), 10 < reading[2] < 100)
    for sensor in (0, 9):
        numbers("Temperature", sensor, judge=lambda degrees: 10 < degrees < 100)
    for function in ("PowerUsage", "PowerManagementLimit", "EnforcedPowerLimit"):
        numbers(function, judge=lambda milliwatts: 30_000 < milliwatts <= 700_000)
    for clock in range(5):
        for function in ("ClockInfo", "MaxClockInfo"):
            numbers(function, clock, judge=lambda megahertz: 100 < megahertz < 4000)
    for function in ("EncoderUtilization", "DecoderUtilization"):
        numbers(function, count=2, judge=lambda percent, period: (percent, period > 0))
    numbers("PerformanceState", judge=lambda state: state < 16)
    numbers("FanSpeed")


def main():
    nvml.nvmlErrorString.restype = c_char_p
    for error in (*range(33), 999):
        print(error, "=", nvml.nvmlErrorString(error).decode())
    print("start =", cuda.cuInit(0), nvml.nvmlInit_v2(), nvml.nvmlDeviceGetHandleByIndex_v2(0, byref(card)))
    texts()
    place_on_the_bus()
    for function in ("Index", "Architecture", "Brand", "ComputeMode", "NumGpuCores"):
        numbers(function)
    for function in ("MinorNumber", "PersistenceMode", "VirtualizationMode"):
        numbers(function, judge=lambda value: value < 16)
    for function in ("CudaComputeCapability", "MigMode"):
        numbers(function, count=2)
    for capability in (0, 2):
        numbers("P2PStatus", card, capability)
    readings()


main()
