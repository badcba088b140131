"""Prints as JSON what two Python packages read from the report in the file argv[2].

Only their parser modules are loaded, from the folder argv[1]: the rest needs a plotting library.
"""
import json
import runpy
import sys

packages, text = sys.argv[1], open(sys.argv[2]).read()

tools = runpy.run_path(f"{packages}/wrktoolbox/wrkoutput.py")["BenchmarkOutput"].parse(text)
curves, site = runpy.run_path(f"{packages}/wrk2img/parser.py")["Parser"]().parse_wrk_output(text)
[(label, curve)] = curves.items()

wrk2img = {
    "site": site,
    "rate": float(label.split()[0]),
    "ms": {f"{rank:g}": seconds * 1000 for rank, seconds in curve.items()},
}
percentiles = {f"{rank:g}": time.ms for rank, time in tools.latency_distribution.percentiles.items()}
print(json.dumps({"wrktools": tools, "wrktools_ms": percentiles, "wrk2img": wrk2img}, default=vars))
