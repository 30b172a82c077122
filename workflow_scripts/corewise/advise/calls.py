"""Changes the arguments of a call, in the layout that it has."""

from collections.abc import Collection, Mapping

import libcst as cst
from libcst import helpers

TIGHT_EQUALS = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))


def name_of(call: cst.Call) -> str:
    """The last part of what it calls."""
    function = call.func.attr if isinstance(call.func, cst.Attribute) else call.func
    return function.value if isinstance(function, cst.Name) else ""


def renamed(call: cst.Call, name: str) -> cst.Call:
    if isinstance(call.func, cst.Attribute):
        return call.with_changes(func=call.func.with_changes(attr=cst.Name(name)))
    return call.with_changes(func=cst.parse_expression(f"torch.autograd.{name}"))


def with_keywords(
    call: cst.Call, values: Mapping[str, str | None], needs: str = "", named: Collection[str] = ()
) -> cst.Call:
    """A `**options` in the call may hold any keyword that is `named` in the script."""
    needed = next((arg.value for arg in call.args if _is(arg, needs)), None)
    for name, text in values.items():
        if text is None:
            call = _without(call, name)
            continue
        if needed is not None and not isinstance(needed, cst.Integer):
            is_simple = isinstance(needed, cst.Name | cst.Attribute | cst.Call | cst.Subscript)
            text = ("{} > 0" if is_simple else "({}) > 0").format(code_of(needed))
        call = _with(call, name, text, name in named)
    return call


def argument(call: cst.Call, which: int | str) -> cst.Arg | None:
    """By its position or its keyword; None if it is not written out."""
    if isinstance(which, str):
        return next((arg for arg in call.args if _is(arg, which)), None)
    leading = call.args[: which + 1]
    is_plain = len(leading) > which and not any(arg.star or arg.keyword for arg in leading)
    return leading[which] if is_plain else None


def put_into(template: str, value: cst.BaseExpression) -> cst.BaseExpression:
    """`{}` stands for the value, which gets brackets if it needs them."""
    if template == "{}":
        return value
    is_simple = isinstance(value, cst.Name | cst.Attribute | cst.Call | cst.Subscript) or value.lpar
    bracketed = value.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
    return helpers.parse_template_expression(
        template.format("{value}"), value=value if is_simple else bracketed
    )


def code_of(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)


def _is(arg: cst.Arg, name: str) -> bool:
    return arg.keyword is not None and arg.keyword.value == name


def _without(call: cst.Call, name: str) -> cst.Call:
    kept = [arg for arg in call.args if not _is(arg, name)]
    if kept and _is(call.args[-1], name):
        last = call.args[-1]
        kept[-1] = kept[-1].with_changes(
            comma=last.comma, whitespace_after_arg=last.whitespace_after_arg
        )
    return call.with_changes(args=kept)


def _with(call: cst.Call, name: str, text: str, is_named: bool) -> cst.Call:
    args, value = list(call.args), cst.parse_expression(text)
    for at, arg in enumerate(args):
        if _is(arg, name):
            args[at] = arg.with_changes(value=value)
            return call.with_changes(args=args)
    new = cst.Arg(value, cst.Name(name), TIGHT_EQUALS)
    if args and args[-1].star == "**" and not is_named:
        return call.with_changes(args=[*args[:-1], new, args[-1]])
    if args and args[-1].star == "**":
        args[-1] = args[-1].with_changes(value=_merged(args[-1].value, new))
        return call.with_changes(args=args)
    if args:
        args[-1], new = _beside(call, args[-1], new)
    return call.with_changes(args=[*args, new])


def _merged(options: cst.BaseExpression, new: cst.Arg) -> cst.Call:
    if isinstance(options, cst.Call) and name_of(options) == "dict":
        return options.with_changes(args=[*options.args, new])
    return cst.Call(cst.Name("dict"), [cst.Arg(options), new])


def _beside(call: cst.Call, last: cst.Arg, new: cst.Arg) -> tuple[cst.Arg, cst.Arg]:
    """Where the bracket closes on a line of its own after a comma, the new one gets a line too."""
    if isinstance(last.value, cst.GeneratorExp) and not last.value.lpar:
        bracketed = last.value.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
        last = last.with_changes(value=bracketed)
    opening = call.whitespace_before_args
    if isinstance(last.comma, cst.Comma):
        closing = last.comma.whitespace_after
        if isinstance(closing, cst.ParenthesizedWhitespace) and isinstance(opening, type(closing)):
            on_to_new = closing.with_changes(last_line=opening.last_line, indent=opening.indent)
            bare = closing.with_changes(first_line=cst.TrailingWhitespace(), empty_lines=[])
            return (
                last.with_changes(comma=cst.Comma(whitespace_after=on_to_new)),
                new.with_changes(comma=cst.Comma(whitespace_after=bare)),
            )
    ending = {"comma": last.comma, "whitespace_after_arg": last.whitespace_after_arg}
    plain = {"comma": cst.MaybeSentinel.DEFAULT, "whitespace_after_arg": cst.SimpleWhitespace("")}
    return last.with_changes(**plain), new.with_changes(**ending)
