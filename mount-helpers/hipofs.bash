# shellcheck shell=bash
# Completion for hipofs, for the bash-completion package.

_hipofs_options() {
    local cur=${1##*,} lead=${1%"${1##*,}"}
    case $cur in
    cache_dir=* | shared_index=* | picks=*)
        cur=${cur#*=}
        _filedir -d
        ;;
    ca_file=* | token_file=*)
        cur=${cur#*=}
        _filedir
        ;;
    setuid=*) mapfile -t COMPREPLY < <(compgen -u -- "${cur#*=}") ;;
    *=*) ;;
    *)
        # Readline replaces only what follows the last "=".
        mapfile -t COMPREPLY < <(compgen -P "${lead##*=}" -W 'threads= io_depth= memory= keep=
            list names= match= picks= salvage ignore_errors cache_dir= cache_size= nocache profile=
            ca_file= shared_index= token_file= immutable allow_other allow_root setuid=
            auto_unmount' -- "$cur")
        if [[ ${COMPREPLY[0]-} == *= ]]; then
            compopt -o nospace
        fi
        ;;
    esac
}

# Offers the names that no listing shows, for the last name of a path. Fails if none fits.
_hipofs_unlisted() {
    local name=${1##*/} lead=${1%"${1##*/}"}
    # Where "@" parts words, readline replaces only what follows, and the "@" itself.
    [[ $name == @* && $COMP_WORDBREAKS == *@* ]] && lead=
    mapfile -t COMPREPLY < <(compgen -P "$lead" -W '@all/ @below/ @parts/ @joined/ @join, @where,
        @skim, @pick, @runs, @only, @filled/ @nodes/ @tag events.root stream.root events.parquet
        events.hipo dump.txt' -- "$name")
    ((${#COMPREPLY[@]} > 0)) || return
    [[ $name != @* ]] || compopt -o nospace
    return 0
}

# For other commands: complete -o default -F _hipofs_path ls cat root
_hipofs_path() {
    local line=${COMP_LINE:0:COMP_POINT}
    local word=${line##* }
    [[ ${word##*/} == @* ]] && _hipofs_unlisted "$word"
}

_hipofs() {
    local cur prev words cword i operands=0
    _init_completion -n =:@ || return
    _hipofs_path && return

    for ((i = 1; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            _command_offset $((i + 1))
            return
        fi
    done
    for ((i = 1; i < cword; i++)); do
        [[ ${words[i]} == -* || ${words[i - 1]} == -o ]] || ((++operands))
    done

    if [[ $prev == -o ]]; then
        _hipofs_options "$cur"
    elif [[ $cur == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W '-o --foreground --check --index --cat --export
            --skim --overwrite --help --version' -- "$cur")
    elif [[ " ${words[*]} " == *" --cat "* && $operands -gt 0 ]] ||
        [[ " ${words[*]} " == *" --export "* && $operands -gt 1 ]]; then
        _hipofs_unlisted "$cur" || _filedir -d
    elif [[ " ${words[*]}," =~ (,|\ -o\ ?)list[,\ ] ]]; then
        _filedir
    else
        _filedir '[hH][iI][pP][oO]'
    fi
}

complete -F _hipofs hipofs
