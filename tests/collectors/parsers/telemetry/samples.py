"""A file of each kind that the role `gpu` takes, with its format, and the pieces that they are made of."""

import io
import json

from collectors.parsers import formats
from ledger.plan.sources import Source
from tests.collectors.parsers.telemetry.test_nvidia_smi import CLEAN

RULE = "+-----------------------------------------+------------------------+----------------------+\n"
HEADINGS = """\
| GPU  Name                 Persistence-M | Bus-Id          Disp.A | Volatile Uncorr. ECC |
| Fan  Temp   Perf          Pwr:Usage/Cap |           Memory-Usage | GPU-Util  Compute M. |
|                                         |                        |               MIG M. |
|=========================================+========================+======================|
"""
PROCESSES = """
+-----------------------------------------------------------------------------------------+
| Processes:                                                                              |
|  GPU   GI   CI              PID   Type   Process name                        GPU Memory |
|=========================================================================================|
|    0   N/A  N/A            4242      C   /opt/env/bin/python                   22999MiB |
+-----------------------------------------------------------------------------------------+
"""


def smi_gpu(index=0, name="NVIDIA L4", heat="61C", power="55W", memory="21000MiB /  23034MiB", load="80%"):
    return (
        f"| {index:>3}  {name:<29}  On  |   00000000:0{index + 1}:00.0 Off |                    0 |\n"
        f"| N/A  {heat:>4}    P0           {power:>5} /   72W | {memory:>22} | {load:>8}     Default |\n"
        f"|                                         |                        |             Disabled |\n{RULE}"
    )


def smi_table(*gpus, time="Wed Mar  4 10:00:00 2026", driver="Driver Version: 570.86.10", rest=PROCESSES):
    banner = f"| NVIDIA-SMI 570.86.10              {driver:<30} CUDA Version: 12.8     |\n"
    return f"{time}       \n+{'-' * 89}+\n{banner}{RULE}{HEADINGS}{''.join(gpus or [smi_gpu()])}{rest}"


def dcgm_scrape(*gpus):
    """Each GPU is a dictionary of labels, and one of values by the end of the metric's name."""
    text = ""
    for metric in dict.fromkeys(name for _, values in gpus for name in values):
        text += f"# HELP DCGM_FI_DEV_{metric} A figure.\n# TYPE DCGM_FI_DEV_{metric} gauge\n"
        for labels, values in gpus:
            written = ",".join(f'{name}="{value}"' for name, value in labels.items())
            text += f"DCGM_FI_DEV_{metric}{{{written}}} {values[metric]}\n" if metric in values else ""
    return text


def dcgm_labels(index=0, host=1, **more):
    uuid = f"GPU-aaaa000{index}-0000-4000-8000-00000000000{host}"
    named = {"modelName": "NVIDIA L4", "Hostname": f"machine-{host}", "DCGM_FI_DRIVER_VERSION": "570.86.10"}
    return {"gpu": index, "UUID": uuid, **named, **more}


def rocm_lines(*gpus):
    keys = dict.fromkeys(key for gpu in gpus for key in gpu)
    lines = (f"GPU[{at}]\t\t: {key}: {gpu[key]}\n" for key in keys for at, gpu in enumerate(gpus) if key in gpu)
    return (
        f"\n===== ROCm System Management Interface =====\nDriver version: 6.10.5\n{''.join(lines)}"
        "===== End of ROCm SMI Log =====\n"
    )


def rocm_json(*gpus, indent=None):
    cards = {f"card{at}": {key: str(value) for key, value in gpu.items()} for at, gpu in enumerate(gpus)}
    return json.dumps(cards | {"system": {"Driver version": "6.10.5"}}, indent=indent) + "\n"


def rocm_csv(*gpus):
    rows = (",".join([f"card{at}", *map(str, gpu.values())]) + "\n" for at, gpu in enumerate(gpus))
    return f"device,Driver version\nsystem,6.10.5\n\ndevice,{','.join(gpus[0])}\n{''.join(rows)}\n"


def rocm_concise(*rows, sensor="(Edge)"):
    return (
        "===== ROCm System Management Interface =====\n===== Concise Info =====\n"
        "Device  Node  IDs              Temp    Power   Partitions    SCLK  Perf  PwrCap  VRAM%  GPU%\n"
        f"              (DID,     GUID)  {sensor}  (Avg)   (Mem, Compute, ID)\n==========\n"
        + "".join(
            f"{at}  {at + 2}  0x74a1,   1234{at}  {heat}  {power}  NPS1, SPX, 0  99Mhz  auto  750.0W  97%  {load}\n"
            for at, (heat, power, load) in enumerate(rows)
        )
        + "==========\n===== End of ROCm SMI Log =====\n"
    )


# One run in every form: by second, each GPU's temperature, power, used MiB and utilisation.
POLLS = {
    0: [(45, 31, 20100, 12), (38, 16, 1100, 0)],
    1: [(67, 71, 21300, 97), (39, 17, 1100, 0)],
    4: [(58, 55, 21000, 64), (40, 18, 1150, 3)],
}


def _dated(snapshot, gpu):
    return "".join(
        f"2026-03-04T10:00:0{second}\n" + snapshot(*(gpu(at, *each) for at, each in enumerate(gpus)))
        for second, gpus in POLLS.items()
    )


def _dcgm_gpu(at, heat, power, used, load):
    values = {"SM_CLOCK": 2040, "GPU_TEMP": heat, "POWER_USAGE": f"{power}.000000", "GPU_UTIL": load}
    return dcgm_labels(at), values | {"MEM_COPY_UTIL": 99, "FB_FREE": 22500 - used, "FB_USED": used}


def _rocm_gpu(at, heat, power, used, load):
    return {
        "Card Series": "AMD Instinct MI210",
        "Temperature (Sensor edge) (C)": f"{heat}.0",
        "Temperature (Sensor junction) (C)": f"{heat + 9}.0",
        "Max Graphics Package Power (W)": "300.0",
        "Average Graphics Package Power (W)": f"{power}.0",
        "GPU use (%)": load,
        "GPU memory use (%)": 99,
        "VIS_VRAM Total Used Memory (B)": 1 << 20,
        "VRAM Total Memory (B)": 23034 << 20,
        "VRAM Total Used Memory (B)": used << 20,
    }


TABLES = "".join(
    smi_table(
        *(
            smi_gpu(at, heat=f"{heat}C", power=f"{power}W", memory=f"{used}MiB /  23034MiB", load=f"{load}%")
            for at, (heat, power, used, load) in enumerate(gpus)
        ),
        time=f"Wed Mar  4 10:00:0{second} 2026",
    )
    for second, gpus in POLLS.items()
)
DMON_HEADER = """\
#Date       Time        gpu    pwr  gtemp  mtemp     sm    mem     fb   bar1
#YYYYMMDD   HH:MM:SS    Idx      W      C      C      %      %     MB     MB
"""
DMON = DMON_HEADER + "".join(
    f" 20260304   10:00:0{second} {at:>6} {power:>6} {heat:>6}      - {load:>6}     99 {used:>6}      5\n"
    for second, gpus in POLLS.items()
    for at, (heat, power, used, load) in enumerate(gpus)
)
DCGM = _dated(dcgm_scrape, _dcgm_gpu)
FORMS = {
    "table": ("nvidia-smi", TABLES),
    "dmon": ("nvidia-smi", DMON),
    "dcgm": ("dcgm", DCGM),
    "rocm lines": ("rocm-smi", _dated(rocm_lines, _rocm_gpu)),
    "rocm json": ("rocm-smi", _dated(rocm_json, _rocm_gpu)),
    "rocm formatted json": ("rocm-smi", _dated(lambda *gpus: rocm_json(*gpus, indent=2), _rocm_gpu)),
    "rocm csv": ("rocm-smi", _dated(rocm_csv, _rocm_gpu)),
    "rocm concise": (
        "rocm-smi",
        _dated(rocm_concise, lambda at, heat, power, used, load: (f"{heat}.0°C", f"{power}.0W", f"{load}%")),
    ),
}

# The CSV is last, since a test of the first release takes each format's last file.
GPU_FILES = [*FORMS.values(), ("nvidia-smi", CLEAN + "a remark between the rows\n")]


def read(content, **options):
    """As `collect` reads it under a plan that says nothing of its form."""
    stream = io.BytesIO(content if isinstance(content, bytes) else content.encode())
    source = formats.as_brought(stream, Source(format="nvidia-smi", **options), "the file")
    [reading] = formats.read(stream, source, "gpu", "the file")
    return reading


def values(content, **options):
    return {fact.name.removeprefix("gpu."): fact.value for fact in read(content, **options).facts}


def notes(content, **options):
    return "\n".join(read(content, **options).notes)


def cited(content, name):
    [fact] = (fact for fact in read(content).facts if fact.name == f"gpu.{name}")
    return content.split("\n")[fact.citations[0].line - 1]
