# Whether each vehicle's claim in one window is true. Topic: lvs/verifications.
# The arrays are parallel, with one entry per vehicle, ordered by id. They hold the values of the
# columns of verdicts.csv that have the same names. An empty number is NaN.

# Values of `verdict`, `lrt_verdict` and `ml_verdict`
string VERIFIED="verified"  # The evidence supports the claim
string REJECTED="rejected"  # The claim is false
string UNKNOWN="unknown"    # There is too little evidence

string center    # The sender's id
int64 time_ns    # Unix time of the window's start
int64 window_ns  # Length of the window

string[] vehicle     # Whom the entry is about
string[] verdict     # The decision
string[] attack      # As in Attacks, so that a gate needs only this topic
string[] reason      # A short code: which evidence decided, or why there is none
float64[] score      # The combined evidence that the claim is false; higher is worse
float64[] threshold  # The score above which the claim is rejected

float64[] claimed_latitude_deg         # Mean of the window's claims, WGS 84
float64[] claimed_longitude_deg        # Mean of the window's claims, WGS 84
float64[] estimated_latitude_deg       # Where the radio puts the vehicle, WGS 84
float64[] estimated_longitude_deg      # Where the radio puts the vehicle, WGS 84
float64[] estimated_sigma_m            # Standard deviation of that estimate
float64[] estimated_var_east_m2        # Its variance to the east
float64[] estimated_var_north_m2       # Its variance to the north
float64[] estimated_cov_east_north_m2  # Its covariance between east and north

float64[] lrt_score   # The likelihood ratio test alone, on this window alone
string[] lrt_verdict  # Its decision
float64[] ml_score    # ML-LVS alone, on this window alone
string[] ml_verdict   # Its decision

# Every other column, such as those of an added detector. With N vehicles, column c of vehicle v
# is at c * N + v.
string[] number_names  # Names of the numeric columns
float64[] numbers      # Their values
string[] text_names    # Names of the text columns
string[] texts         # Their values

# Authentication (docs/security.md). Zero or empty when the message is unsigned.
uint64 boot_id   # Chosen at random each time the sender starts
uint64 sequence  # Counts the sender's messages of this type since it started, from 1
uint8[] tag      # Ed25519 signature of the values of all other fields
