# How an open attempt is going. It is advice for stopping early, and never a verdict.
std_msgs/Header header  # When the frames that it rests on were taken.
string attempt_id
string episode_id
string subtask
float32 elapsed_s  # Since the attempt began.
float32 progress   # From 0 to 1; NaN while watching is suspended.
bool done          # It has looked done for done_hold_s. Never true while watching is suspended.
string warning     # dropped, stalled, off_course or unusual_force; empty if there is none.
string fault       # Why watching is suspended, such as stale_camera; empty if it is not.
string reasoning   # The warning or the fault, in words.
float32 rate_hz    # How often the attempt is really being looked at.
diagnostic_msgs/KeyValue[] details  # Further findings, for people. The keys may change.
