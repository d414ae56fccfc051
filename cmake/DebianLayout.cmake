# CPack runs this on the files of the Debian package. Debian's zsh does not look in /usr/share/zsh/site-functions.
set(zsh ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}/share/zsh)
file(RENAME ${zsh}/site-functions ${zsh}/vendor-completions)
