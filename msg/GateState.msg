# Whether a gnss_gate lets fixes through, and why.

# Values of `state`
uint8 OPEN=0    # Fixes pass unchanged
uint8 CLOSED=1  # Fixes go out with STATUS_NO_FIX

int64 time_ns          # Unix time at which it was sent
string vehicle         # The vehicle whose fixes are gated
uint8 state            # What the policy decided
bool monitor_only      # If true, fixes pass unchanged whatever the state
string reason          # A short code: why the gate is in this state
string verdict         # The latest verdict, as in Verifications
string attack          # The latest attack, as in Attacks
float64 verdict_age_s  # Time since the latest verdict; infinite before the first
