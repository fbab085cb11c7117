# Where the vehicles really were at one time, in a labelled bag. Topic: lvs/truth.
# No detector reads it. The arrays are parallel, with one entry per row of truth.csv.

int64 time_ns  # Unix time

string[] vehicle         # Whom the entry is about
float64[] latitude_deg   # WGS 84, north positive
float64[] longitude_deg  # WGS 84, east positive
string[] attack          # NONE, SPOOFING or JAMMING of Attacks
