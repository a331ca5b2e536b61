#!/bin/sh
# The Makefile fills in this template to run Lua with the checkout's modules.
root=$(cd "$(dirname "$(readlink -f "$0")")" && pwd)
root=${root%/@BUILD@}
export LUA_PATH_5_4="$root/lua/?.lua;$root/lua/?/init.lua;${LUA_PATH_5_4:-${LUA_PATH:-;}}"
export LUA_CPATH_5_4="$root/@BUILD@/lib/?.so;${LUA_CPATH_5_4:-${LUA_CPATH:-;}}"
# lua5.4 replaces SIGINT's action as it starts, so lucl is told whether the programs that it runs should ignore that signal.
while read -r field mask; do
  case $field$mask in SigIgn:*[2367abef]) export LUCL_SIGINT=ignored ;; SigIgn:*) export LUCL_SIGINT=default ;; esac
done < /proc/$$/status
exec @LUA@ @SCRIPT@ "$@"
