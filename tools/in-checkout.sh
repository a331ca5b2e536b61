#!/bin/sh
# The Makefile fills in this template to run Lua with the checkout's modules.
# It starts no other process where it can, since that would be a third of a short command's time.
case $0 in /*) self=$0 ;; *) self=$PWD/${0#./} ;; esac
if [ -L "$self" ] || ! [ -e "${self%/@BUILD@/*}/tools/in-checkout.sh" ]; then self=$(readlink -f "$0"); fi
root=${self%/@BUILD@/*}
export LUA_PATH_5_4="$root/lua/?.lua;$root/lua/?/init.lua;${LUA_PATH_5_4:-${LUA_PATH:-;}}"
export LUA_CPATH_5_4="$root/@BUILD@/lib/?.so;${LUA_CPATH_5_4:-${LUA_CPATH:-;}}"
# lua5.4 replaces SIGINT's action as it starts, so lucl is told whether the programs that it runs should ignore that signal.
while read -r field mask; do
  [ "$field" = SigIgn: ] || continue
  case $mask in *[2367abef]) export LUCL_SIGINT=ignored ;; *) export LUCL_SIGINT=default ;; esac
  break
done < /proc/$$/status
exec @LUA@ @SCRIPT@ "$@"
