# Which attack each vehicle is under in one window, and which RSUs are jammed. Topic: lvs/attacks.
# The per-vehicle arrays hold the values of the columns of verdicts.csv that have the same names.

# Values of `attack` and `gdbn_attack`
string NONE="none"          # No attack
string SPOOFING="spoofing"  # The position is false, whoever falsified it
string JAMMING="jamming"    # The Wi-Fi link is jammed
string UNKNOWN="unknown"    # There is too little evidence

string center    # The sender's id
int64 time_ns    # Unix time of the window's start
int64 window_ns  # Length of the window

# Parallel, with one entry per vehicle, ordered by id. An empty number is NaN.
string[] vehicle                # Whom the entry is about
string[] attack                 # The decision
string[] jammed_rsus            # Ids of jammed RSUs, separated by spaces
float64[] gdbn_rf_abnormality   # The IM-MJPF's Bhattacharyya distance for the radio signal
float64[] gdbn_gps_abnormality  # The IM-MJPF's Bhattacharyya distance for the claimed motion
string[] gdbn_attack            # The IM-MJPF's decision alone

# Parallel, with one entry per RSU of the site.
string[] rsu       # The RSU's id
bool[] rsu_alive   # Whether its report met the window's deadline
bool[] rsu_jammed  # Whether it is jammed

# Authentication (docs/security.md). Zero or empty when the message is unsigned.
uint64 boot_id   # Chosen at random each time the sender starts
uint64 sequence  # Counts the sender's messages of this type since it started, from 1
uint8[] tag      # Ed25519 signature of the values of all other fields
