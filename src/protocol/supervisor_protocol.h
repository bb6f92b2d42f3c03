/* What the host and the supervisor say to each other. The supervisor is
 * `infermeter-runner --serve FOLDER SILENCE_MS`. It talks on stdin and stdout, keeps its files in
 * FOLDER, and takes SILENCE_MS without a byte (0: never) for a lost link. It first writes
 * IM_LINK_MAGIC, then HELLO: revision, checksum (of its own file).
 *
 * PROBE     -> system, kernel, machine, hostname, cores, allowed_cpus, memory_bytes, page_bytes,
 *              glibc, free_bytes, folder (absolute); on macOS also sysctl names with their values.
 * LOCK      limit_bytes (on FOLDER and the bundles beside it, applied at the end; 0: none).
 *           Tries once. Success empties FOLDER/scratch and replays the journal.
 *        -> locked (0 or 1); restored and unrestored (each repeated: a change's label).
 * SENSE     read, watch (each repeated: a path, which may hold wildcards).
 *        -> DATA: fields, each readable file's path with its content; then the series that the
 *           last SENSE's `watch` asked for, as records {at_ns, PATH...}. A series covers the next
 *           RUN: one record before it, one after it, and some in between.
 * SHELL     command, timeout_ns (0: none), folder.
 *        -> status; DATA: the end of stdout and stderr.
 * TUNE      As SHELL, with label and undo: a command that goes to the journal first.
 * MISSING   records {path, size, stamp, beside}. A path is relative to FOLDER or, with beside=1,
 *           to its parent. The stamp is a time of change that the host derives from the content.
 *           What is asked about is in use, and is not evicted in this session.
 *        -> missing (repeated: a record's index), free_bytes.
 * PUT       One such record, with executable (0 or 1) and sha256. The host goes on with DATA
 *           frames and an OK with checksum. The file appears only when it is whole.
 * COPY      As PUT, but from a file with that sha256 that was put before. -> copied (0 or 1).
 * MAKE_ROOM needed_bytes. Evicts until that much is free. -> removed_bytes, free_bytes.
 * CLEAN     Removes FOLDER and its bundles. Does the same for this user's cache in each push_folder
 *           (repeated), and in `search` and the folders directly in it.
 *        -> records {push_folder, removed_bytes}; and, each repeated, the paths that are left:
 *           changed (a bundle's file), foreign (another user's cache), stuck (it would not go).
 * SPAWN     library_folder, folder, env (repeated: "NAME=VALUE"). -> worker.
 * PAUSE, RESUME, CLOSE   About the frame's worker. Any request to a paused worker resumes it.
 * ABORT     Ends the open PUT, SHELL or worker's request with ERROR, and kills that worker.
 * QUIT      Ends the workers and replays the journal. -> a last QUIT: restored, unrestored. */
#ifndef IM_PROTOCOL_SUPERVISOR_PROTOCOL_H
#define IM_PROTOCOL_SUPERVISOR_PROTOCOL_H

/* Whatever precedes it is a login banner. */
#define IM_LINK_MAGIC "\n=infermeter-link=\n"
/* Followed by the revision, it can be found in a runner's file. */
#define IM_RUNNER_SIGNATURE "infermeter-runner revision "
/* On another machine, FOLDER is this and the user's number, in the push folder. */
#define IM_CACHE_PREFIX "infermeter-cache-"

/* Names in FOLDER. */
#define IM_RUNNER_PREFIX "runner-"
#define IM_FILES "files"           /* a folder for each set of files, named for their content */
#define IM_INPUTS "inputs"         /* a file for each tensor, named for its content */
#define IM_RUNTIME_CACHES "caches" /* the workers' XDG_CACHE_HOME */
/* If folders were made for FOLDER: a line with the last one on the way that was there before. */
#define IM_MADE_PARENT "made-parent"

enum { IM_PINGS_PER_SILENCE = 6 };
/* Stamps lie in the past, so that any edit on the target shows. They are even, as FAT needs. */
enum { IM_STAMP_DIGITS = 7, IM_FIRST_STAMP = 1000000000 };
enum { IM_LAST_STAMP = IM_FIRST_STAMP + (2 << 4 * IM_STAMP_DIGITS) };

#endif
