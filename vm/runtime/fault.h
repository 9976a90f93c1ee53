/* Hardware faults: compiled code's implicit checks, and a report for anything else. */
#pragma once

void faults_install(void);
