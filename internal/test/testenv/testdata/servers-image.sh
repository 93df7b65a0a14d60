#!/usr/bin/env bash
# Writes to stdout the files of an image that has this machine's Python, Node.js, git and Chromium. Like halter's
# default image, it has no pip.
set -euo pipefail
shopt -s nullglob
python=$(/usr/bin/python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')
programs=(/usr/bin/{sh,dash,env,git,node,python3} "$(readlink -f /usr/bin/python3)" /usr/lib/*/lib{softokn3,freeblpriv3,nssckbi}.so
  /usr/lib/*/lib{rt.so.1,pthread.so.0,dl.so.2,util.so.1}) # Wheels from PyPI expect these.
libraries() {
  { ldd "${programs[@]}" "$python"/lib-dynload/*.so /usr/lib/chromium/{chromium,chrome_crashpad_handler} 2>/dev/null || true; } |
    awk '/^\t/ { for (i = 1; i <= NF; i++) if ($i ~ /^\//) print $i }' | sort -u
}
{
  printf '%s\n' "${programs[@]}" "$python" /usr/lib/chromium /etc/fonts /usr/share/fonts/truetype/dejavu /usr/share/git-core/templates
  libraries
} | tar --create --dereference --hard-dereference --ignore-failed-read --exclude="$python/test" --exclude="$python/config-*" --files-from - 2>/dev/null
