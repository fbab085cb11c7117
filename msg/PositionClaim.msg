# Where a vehicle says that it is. Topic: lvs/claims.
# An unknown number is NaN. The fields of fixed size come first, so that the processing center
# can decode a whole batch of claims at once.

int64 time_ns          # Unix time on the vehicle's host; selects the window
int64 fix_time_ns      # The GNSS receiver's own stamp, or 0
float64 latitude_deg   # WGS 84, north positive; NaN without a fix
float64 longitude_deg  # WGS 84, east positive; NaN without a fix
float64 speed_mps      # Speed over ground
float64 heading_deg    # Course over ground, clockwise from north
float64 accuracy_m     # The receiver's estimate of its horizontal error

# Authentication (docs/security.md). Zero when the claim is unsigned.
uint64 boot_id   # Chosen at random each time the sender starts
uint64 sequence  # Counts the sender's claims since it started, from 1
uint8[16] tag    # HMAC-SHA-256 of the values of all other fields, cut to 128 bits

string vehicle   # The sender's id
