# What one RSU heard in one window, sent also when it heard nothing. Topic: lvs/rss.
# The arrays are parallel, with one entry per row of rss.csv. An unknown number is NaN, and any
# array but `vehicle` may be left empty when the RSU does not measure it.

string rsu     # The sender's id
int64 time_ns  # Unix time within the window, usually its start

string[] vehicle        # Who was heard or missed; "" for an entry about the channel alone
int64[] sample_time_ns  # Unix time of each entry; when empty, `time_ns` holds for all
float64[] rss_dbm       # Received signal strength; NaN for a vehicle that was missed
float64[] noise_dbm     # The RSU's noise floor
float64[] frames        # How many frames the entry sums up
float64[] frames_lost   # How many of the vehicle's frames did not arrive
float64[] channel_busy  # Share of the time that the channel was busy, 0 to 1

# Authentication (docs/security.md). Zero or empty when the message is unsigned.
uint64 boot_id   # Chosen at random each time the sender starts
uint64 sequence  # Counts the sender's messages of this type since it started, from 1
uint8[] tag      # Ed25519 signature of the values of all other fields
