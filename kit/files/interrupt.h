// What happens to unfinished files when a program is interrupted.
#pragma once

namespace kit {

// From now on, Ctrl-C and a request to terminate delete every PendingFile before they end the process.
void remove_pending_files_on_interrupt();

}  // namespace kit
