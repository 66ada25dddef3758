"""What Meta refuses in a new template and in a message. Written from its documents, and shares no code with ours.

Where a document names a rule but no number or code for it, a comment says what was assumed.
"""

import itertools
import re

VARIABLE = re.compile(r"\{\{(.*?)\}\}")
ORDER = ["HEADER", "BODY", "FOOTER", "BUTTONS"]
MOST_BUTTONS = {"QUICK_REPLY": 10, "URL": 2, "PHONE_NUMBER": 1}
TOO_LONG, BAD_HEADER, BAD_BODY, BAD_FOOTER = 2388040, 2388047, 2388072, 2388073
TOO_MANY_VARIABLES, VARIABLE_AT_AN_END, NO_EXAMPLE = 2388293, 2388299, 2388043


class RefusalError(Exception):
    def __init__(self, why, code=100, subcode=None, status=400):
        super().__init__(why)
        error = {"message": why, "type": "OAuthException", "code": code, "fbtrace_id": "stand-in"}
        self.reply = status, {"error": error | ({"error_subcode": subcode} if subcode else {})}


def require(holds, why, code=100, subcode=None, status=400):
    if not holds:
        raise RefusalError(why, code, subcode, status)


def require_keys(given, needed, optional=()):
    require(isinstance(given, dict), f"An object with {needed} was expected")
    require(set(needed) <= set(given), f"Missing: {set(needed) - set(given)}")
    require(set(given) <= {*needed, *optional}, f"Unexpected: {set(given) - {*needed, *optional}}")


def require_text(text, most, what, subcode=None):
    require(isinstance(text, str) and text.strip(), f"The {what} is empty")
    require(len(text) <= most, f"The {what} is over {most} characters", subcode=subcode)


def part_of(template, kind):
    return next((each for each in template["components"] if each["type"] == kind), {})


def buttons_of(template):
    return part_of(template, "BUTTONS").get("buttons", [])


def variables_in(text):
    return list(dict.fromkeys(VARIABLE.findall(text)))


# A new template


def check_definition(definition, handles):
    optional = ("parameter_format", "message_send_ttl_seconds")
    require_keys(definition, ("name", "language", "category", "components"), optional)
    require(re.fullmatch(r"[a-z0-9_]{1,512}", definition["name"]), "Bad name")
    require(re.fullmatch(r"[a-z]{2,3}(_[A-Z]{2})?", definition["language"]), "Bad language")
    require(definition["category"] in ("UTILITY", "MARKETING", "AUTHENTICATION"), "Bad category")
    form = definition.get("parameter_format", "POSITIONAL").upper()
    require(form in ("NAMED", "POSITIONAL"), "Bad parameter_format")
    kinds = [each.get("type") for each in definition["components"]]
    require("BODY" in kinds, "There is no body")
    require(
        kinds == [each for each in ORDER if each in kinds], f"Components unknown, repeated or out of order: {kinds}"
    )
    if header := part_of(definition, "HEADER"):
        _check_header(header, form, handles)
    _check_body(part_of(definition, "BODY"), form)
    if footer := part_of(definition, "FOOTER"):
        require_keys(footer, ("type", "text"))
        require_text(footer["text"], 60, "footer", TOO_LONG)
        require(not re.search(r"\{\{|\n", footer["text"]), "A footer is one plain line", subcode=BAD_FOOTER)
    if "BUTTONS" in kinds:
        _check_buttons(buttons_of(definition))


def _check_header(header, form, handles):
    if header.get("format") == "IMAGE":
        require_keys(header, ("type", "format"), ("example",))
        given = header.get("example", {}).get("header_handle")
        require(isinstance(given, list) and len(given) == 1, "The header has no example", subcode=NO_EXAMPLE)
        require(given[0] in handles, "The handle is not an upload's", 131009)
        return
    require_keys(header, ("type", "format", "text"), ("example",))
    require(header["format"] == "TEXT", "Bad header format", subcode=BAD_HEADER)
    require_text(header["text"], 60, "header", TOO_LONG)
    is_plain = len(variables_in(header["text"])) <= 1 and not re.search(r"[\n*]", header["text"])
    require(is_plain, "A header is one plain line with at most one variable", subcode=BAD_HEADER)
    _check_variables(header, form, "header_text", BAD_HEADER)


def _check_body(body, form):
    require_keys(body, ("type", "text"), ("example",))
    require_text(text := body["text"], 1024, "body", TOO_LONG)
    require("\n\n\n" not in text, "More than two line breaks in a row", subcode=BAD_BODY)
    require(not re.search(r"\}\}\s*\{\{", text), "Variables side by side", subcode=BAD_BODY)
    # Punctuation alone is reported not to count as text.
    require(
        not re.search(r"\A[\s.,!?]*\{\{|\}\}[\s.,!?]*\Z", text), "A variable first or last", subcode=VARIABLE_AT_AN_END
    )
    # Meta publishes no ratio. This one is reported: two words for each variable, and one more.
    words, count = len(VARIABLE.sub(" ", text).split()), len(VARIABLE.findall(text))
    require(words >= 2 * count + 1, "Too many variables for the text", subcode=TOO_MANY_VARIABLES)
    _check_variables(body, form, "body_text", BAD_BODY)


def _check_variables(part, form, example_field, subcode):
    names, example = variables_in(part["text"]), part.get("example", {})
    require(not re.search(r"\{\{|\}\}", VARIABLE.sub("", part["text"])), "Unmatched braces", subcode=subcode)
    if not names:
        require("example" not in part, "An example without a variable")
        return
    if form == "NAMED":
        require(all(re.fullmatch(r"[a-z_][a-z0-9_]*", each) for each in names), "Bad variable name", subcode=subcode)
        given = example.get(f"{example_field}_named_params", [])
        is_complete = sorted(each.get("param_name", "") for each in given) == sorted(names)
        values = [each.get("example") for each in given]
    else:
        require(set(names) == {str(n + 1) for n in range(len(names))}, "Variables must count from 1", subcode=subcode)
        values = example.get(example_field, [])
        if example_field == "body_text":
            values = values[0] if len(values) == 1 and isinstance(values[0], list) else []
        is_complete = len(values) == len(names)
    require(is_complete and all(map(_is_value, values)), "Each variable needs one example", subcode=NO_EXAMPLE)


def _check_buttons(buttons):
    kinds = [each.get("type") for each in buttons]
    require(1 <= len(buttons) <= 10, "From 1 to 10 buttons")
    require(all(kinds.count(kind) <= MOST_BUTTONS.get(kind, 0) for kind in kinds), f"Too many of a kind: {kinds}")
    groups = list(itertools.groupby(kind == "QUICK_REPLY" for kind in kinds))
    require(len(groups) <= 2, "Quick replies must stand together, before or after the others")
    for button in buttons:
        require_text(button.get("text"), 25, "label", TOO_LONG)
        require(not re.search(r"\{\{|\n", button["text"]), "A label is one plain line")
        if button["type"] == "URL":
            _check_link(button)
        elif button["type"] == "PHONE_NUMBER":
            require_keys(button, ("type", "text", "phone_number"))
            require(re.fullmatch(r"\+?[0-9]{8,19}", button["phone_number"]), "Bad phone number", 192)
        else:
            require_keys(button, ("type", "text"))
    require(len({each["text"] for each in buttons}) == len(buttons), "Two buttons have the same label")


def _check_link(button):
    require_keys(button, ("type", "text", "url"), ("example",))
    require_text(url := button["url"], 2000, "URL", TOO_LONG)
    require(re.fullmatch(r"https?://[^\s{}]+(\{\{\w+\}\})?", url), "A URL has at most one variable, at its end")
    require(
        len(button.get("example", [])) == len(variables_in(url)),
        "A URL's variable needs one example",
        subcode=NO_EXAMPLE,
    )


def repeats(definition, others):
    """Whether another template has the same body and footer, which Meta takes and then rejects."""

    def words(template):
        return [part_of(template, kind).get("text") for kind in ("BODY", "FOOTER")]

    return any(words(each) == words(definition) for each in others)


# A message


def check_message(body, templates, media_ids):
    kind = body.get("type")
    require(kind in ("text", "image", "document", "template"), f"Unknown type {kind}")
    require_keys(
        body, ("messaging_product", "to", "type", kind), ("biz_opaque_callback_data", "recipient_type", "context")
    )
    require(body["messaging_product"] == "whatsapp", "Bad messaging_product")
    # Meta would take it, and might put its own country code in front. A refusal shows that mistake.
    require(re.fullmatch(r"\+[1-9][0-9]{7,14}", body["to"]), "The phone needs its plus and country code", 131009)
    require(len(body.get("biz_opaque_callback_data", "")) <= 512, "The callback data is over 512 characters")
    if kind == "text":
        require_keys(body["text"], ("body",), ("preview_url",))
        require_text(body["text"]["body"], 4096, "text")
    elif kind in ("image", "document"):
        _check_image(body[kind], media_ids, "caption", *["filename"] * (kind == "document"))
        require(len(body[kind].get("caption", "")) <= 1024, "The caption is over 1024 characters")
    else:
        require_keys(body["template"], ("name", "language"), ("components",))
        require_keys(body["template"]["language"], ("code",), ("policy",))
        _check_filling(template_of(body, templates), body["template"].get("components", []), media_ids)


def template_of(body, templates):
    wanted = body["template"]["name"], body["template"]["language"]["code"]
    found = next((each for each in templates if (each["name"], each["language"]) == wanted), None)
    require(found, f"There is no template {wanted}", 132001, status=404)
    return found


def _check_image(image, media_ids, *optional):
    require_keys(image, ("id",), optional)
    require(image["id"] in media_ids, "The id is not one of this number's media")


def _check_filling(template, components, media_ids):
    status = template["status"]
    require(
        status == "APPROVED", f"The template is {status}", {"PAUSED": 132015, "DISABLED": 132016}.get(status, 132001)
    )
    places = []
    for each in components:
        require(each.get("type") in ("header", "body", "button"), f"Unknown component {each.get('type')}")
        require_keys(each, ("type", "parameters", *(("sub_type", "index") if each["type"] == "button" else ())))
        require(re.fullmatch("[0-9]", str(each.get("index", 0))), "A button's index goes from 0 to 9")
        places.append({"header": -2, "body": -1}.get(each["type"]) or int(each["index"]))
    require(places == sorted(set(places)), "Components repeated or out of order", 132012)
    given = dict(zip(places, components, strict=True))
    header, for_header = part_of(template, "HEADER"), given.pop(-2, {}).get("parameters", [])
    if header.get("format") == "IMAGE":
        require([each.get("type") for each in for_header] == ["image"], "The header takes one image", 132012)
        require_keys(for_header[0], ("type", "image"))
        _check_image(for_header[0]["image"], media_ids)
    else:
        _check_values(header.get("text", ""), for_header, 60)
    _check_values(part_of(template, "BODY").get("text", ""), given.pop(-1, {}).get("parameters", []), 1024)
    for index, button in enumerate(buttons_of(template)):
        _check_button(button, given.pop(index, None))
    require(not given, f"The template has no button {list(given)}", 132018)


def _check_button(button, given):
    if given is None:
        require(not variables_in(button.get("url", "")), "The URL button needs its value", 131008)
        return
    require(
        given["sub_type"].upper() == button["type"], f"The button at {given['index']} is a {button['type']}", 132018
    )
    if button["type"] == "QUICK_REPLY":
        require([each.get("type") for each in given["parameters"]] == ["payload"], "One payload is expected", 132018)
        require_text(given["parameters"][0].get("payload"), 128, "payload")  # The lowest limit that is reported.
    else:
        require(variables_in(button.get("url", "")), "This button takes no value", 132018)
        _check_values(button["url"], given["parameters"], 2000)


def _check_values(text, parameters, most):
    names = variables_in(text)
    require(all(each.get("type") == "text" for each in parameters), "Text was expected", 132012)
    require(len(parameters) == len(names), f"{len(names)} values expected, {len(parameters)} given", 132000)
    if all(each.isdigit() for each in names):
        require(not any("parameter_name" in each for each in parameters), "The variables have no names")
        values = dict(zip(sorted(names, key=int), (each.get("text") for each in parameters), strict=True))
    else:
        values = {each.get("parameter_name"): each.get("text") for each in parameters}
        require(set(values) == set(names), f"The variables are {names}")
    require(all(values.values()), "A value is empty", 131008)
    require(all(map(_is_value, values.values())), "A value has a line break, a tab or five spaces", 132018)
    require(len(VARIABLE.sub(lambda found: values[found[1]], text)) <= most, f"Over {most} characters", 132005)


def _is_value(value):
    return isinstance(value, str) and value.strip() and not re.search(r"[\n\t]| {5}", value)
