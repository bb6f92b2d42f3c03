/* Which runner a machine needs, from what its shell says before any runner is there. */
#ifndef IM_TARGET_SURVEY_H
#define IM_TARGET_SURVEY_H

#include "protocol/error.h"

/* For `echo`. A pattern that matches nothing stays as it is. */
#define IM_SURVEY_WORDS                                                                            \
    "\"$(uname -s)\" \"$(uname -m)\" $([ -t 0 ] && echo terminal) $(command -v getprop)"           \
    " /system/bin/linke[r]* /lib*/ld[-]* /lib*/libstdc++.so.[6] /usr/lib*/libstdc++.so.[6]"        \
    " /usr/lib/*/libstdc++.so.[6] /usr/local/lib*/libstdc++.so.[6] end"

struct im_survey {
    char platform[64];
    bool android; /* it has Android's tools, whatever its C library */
    bool lacks_cxx_library;
};

/* Fails for a machine on which no runner can work, and says why. */
bool im_survey_parse(const char *line, struct im_survey *survey, struct im_error *err);

#endif
