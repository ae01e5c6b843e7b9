"""How street addresses and postcodes are written, as expressions for `re`.

Every repeat is bounded, so that a search takes time linear in the length of the text.
"""

from redaction.words import alternatives

_CAPITALS = "".join(filter(str.isupper, map(chr, (*range(0x530), *range(0x1E00, 0x1F00)))))
_LETTERS = r"(?>[^\W\d_]|[\u0300-\u036f]|['’-](?=[^\W\d_]))"
_START = r"(?<![\w'’/-])"
WORD = rf"(?:[dl]['’])?[{_CAPITALS}]{_LETTERS}{{0,30}}+"
_ANY_WORD = rf"[^\W\d_]{_LETTERS}{{0,30}}+"
_JOINTS = alternatives("de del della delle dei degli di da das do dos du des la las le les los el")
_JOINT = rf"(?:{_JOINTS}|van|von|der|den|am|an|im|ob|nad|upon|on(?= Sea)|y)"
_NAME_PART = rf"(?:(?:St|Dr|Mt|Gen|Sv|[A-Z])\.|{WORD}|\d{{1,3}}(?:st|nd|rd|th))"
_NAME = rf"(?:{_JOINT} ){{0,2}}{_NAME_PART}(?: (?:{_JOINT} ){{0,2}}{_NAME_PART}){{0,4}}"
_ANY_NAME = rf"{_ANY_WORD}(?: {_ANY_WORD}){{0,3}}"
_NUMBER = r"\d{1,5}[A-Za-z]?(?:[/-]\d{1,4}[A-Za-z]?){0,2}(?![\w%]|[.:,/-]\d)"
HOUSE_NUMBER = rf" {_NUMBER}"
_BEFORE = rf"(?<!\d[.:,])(?:{_NUMBER}(?: bis| ter)?,? ){{1,2}}"
_AFTER = rf",? (?:(?i:n[or]?[.°º]|no:|#|д\.) ?)?{_NUMBER}"

# The word for a street follows its name: `12 Crown Street`. The plain ones mean little else.
_PLAIN_ENGLISH = alternatives("street road avenue boulevard blvd crescent terrace parkway ave rd")
_ENGLISH = alternatives(
    """st lane ln drive dr court ct place pl square sq way close circle cir highway hwy pkwy trail
    gardens grove hill row walk mews park parade plaza alley quay wharf heights ridge crossing
    pike turnpike rise green esplanade broadway str"""
)
# It comes first: `rue de la Paix`, `Via Roma`.
_PLAIN_LEADING = alternatives(
    r"""rue chemin impasse allée quai calle carrer avenida avda\.? paseo camino carretera rua rúa
    travessa alameda praça estrada rodovia viale piazza piazzale vicolo corso strada ul\. ulica
    aleja náměstí třída jalan jl\. ул\. улица проспект пер\. вул\. οδός λεωφόρος λ\."""
)
_LEADING = alternatives(
    r"""Via Avenue Av\.? Boulevard Bd\.? Bulevardul Plaza Largo Ronda Pasaje Cours C/ Str\. R\.
    al\. pl\. os\. Trg Calea"""
)
# It ends the name, or stands after it, and the number follows: `Hauptstraße 5`, `Rákóczi út 13`.
_ENDINGS = alternatives(
    r"""stra(?:ss|ß)e str\. gasse weg platz allee damm ufer graben straat laan plein gracht kade
    dreef singel dijk vej gade stræde vænget veien vegen gata gatan vägen gränd torget stigen katu
    kuja polku väylä ntie vegur braut str(?:æ|ae)ti"""
)
_TRAILING = alternatives(
    r"""stra(?:ss|ß)e str\. gasse weg platz allee allé vej vei väg gata út útja utca u\. tér körút
    ulica cesta iela gatvė tänav caddesi cad\. sokak sokağı sok\. bulvarı"""
)
_UNITS = alternatives(r"apt apartment suite ste unit flat floor room building bldg piso apto")
UNIT = rf"(?:(?i:{_UNITS})\.? ?#?|#)(?:{_NUMBER}|(?<= )[A-Z]\d{{0,4}}\b)"
_STATES = alternatives(
    """AL AK AZ AR CA CO CT DE DC FL GA HI ID IL IN IA KS KY LA ME MD MA MI MN MS MO MT NE NV NH NJ
    NM NY NC ND OH OK OR PA PR RI SC SD TN TX UT VT VA WA WV WI WY"""
)
# These postcodes look like little else: the United Kingdom's and Canada's.
_TELLING_POSTCODE = (
    r"(?:[A-PR-UWYZ][A-HK-Y]?\d[A-Z\d]? \d[ABD-HJLNP-UW-Z]{2}"
    r"|[ABCEGHJ-NPR-TVXY]\d[A-Z] \d[A-Z]\d)\b"
)
POSTCODE = (
    rf"(?:{_TELLING_POSTCODE}|(?:[A-Z]{{1,2}}-)?"
    r"(?:\d{4} ?[A-Z]{2}|\d{3,5}-\d{3,4}|\d\d-\d{3}|\d{3} \d\d|\d{4,6})(?![\w%]|[.:/-]\d| \d))"
)
_CROSSING = rf"(?:{_NUMBER} )?(?:(?:{_PLAIN_LEADING}) )?{_NAME}(?: {_NUMBER}(?: St\b)?)?"

_STREETS = [
    rf"(?!\d{{4}}-\d{{4}}){_BEFORE}{_NAME} (?=[A-Z])"
    rf"(?i:{_PLAIN_ENGLISH}|{_ENGLISH})\b(?:\.(?=,| [NSEW]\b| #))?",
    rf"{_BEFORE}(?!(?:the|an?|to|of|on|in|and|or|for|per|miles?|km|blocks?) )"
    rf"(?:(?:{_ANY_WORD}|\d{{1,3}}(?:st|nd|rd|th)) ){{1,2}}(?i:{_PLAIN_ENGLISH})\b",
    rf"(?:{_BEFORE})?(?i:{_PLAIN_LEADING}) {_ANY_NAME}(?: {_ANY_WORD})?{_AFTER}",
    rf"(?:{_BEFORE})?(?:(?i:{_PLAIN_LEADING})|{_LEADING}) (?![A-Z]{{2}}){_NAME}{_AFTER}",
    rf"{_BEFORE}(?:(?i:{_PLAIN_LEADING}|avenue|boulevard)|{_LEADING}|place(?= d))"
    rf" (?![A-Z]{{2}}){_NAME}",
    rf"{_BEFORE}(?i:{_PLAIN_LEADING}) (?:{_JOINT} ){{0,2}}{_ANY_WORD}",
    rf"(?:{_BEFORE})?(?:(?<![.\w] ){WORD} )?[^\W\d_]{_LETTERS}{{1,30}}(?i:{_ENDINGS}){_AFTER}",
    rf"(?:{_BEFORE})?(?:{WORD} ){{1,3}}(?i:{_TRAILING}){_AFTER}",
    # Any name will do before a flat's number, or before a postcode and a town.
    rf"(?:{_BEFORE})?{_NAME} {_NUMBER}(?=,? (?i:apt|suite)\.? \d|, {POSTCODE} {WORD})",
    rf"{_BEFORE}{_NAME}(?=,? (?i:apt|suite)\.? \d|, {_NAME}, (?:{_STATES}) \d{{5}})",
    rf"(?:{_BEFORE})?(?i:p\.? ?o\.? box|post office box|postfach|postbus|apartado|caixa postal"
    rf"|boîte postale|casella postale) {_NUMBER}",
    r"(?i:(?:psc|unit|cmr) \d{1,5},? box \d{1,5}|[adf]po,? a[aep] \d{5}(?:-\d{4})?)\b",
    rf"(?:Apt\.?|apt\.|(?i:apartment)) #?{_NUMBER}|(?<![Tt]est )Suite (?=\d{{3}}){_NUMBER}",
    # In Slavic languages a street goes by an adjective alone: `Dunajska 56`.
    rf"(?:{_BEFORE})?{WORD}(?:(?<=\w{{3}}(?:ova|ová|eva|ská|cká|ého))|(?<=\w{{4}}[^a]ska))"
    rf" {_NUMBER}",
    rf"(?:the )?corner of {_CROSSING}\.? (?:and|&) {_CROSSING}",
]
STREET = rf"{_START}(?=\w)(?:{'|'.join(_STREETS)})"
UNSPACED_STREET = (
    r"[一-鿿]{2,3}[都道府県省市][一-鿿ぁ-ヶ]{1,16}\d{1,4}(?:丁目|番地?|号|號|-\d{1,4})"
    r"(?:\d{1,4}(?:番地?|号|室|楼|樓|-)?){0,3}"
    r"|(?:[가-힣]{1,8}[시도구군] ){1,3}[가-힣\d]{1,12}(?:로|길) \d{1,4}(?:-\d{1,4})?"
)

_ADDRESS = alternatives("address adresse anschrift dirección endereço indirizzo adres adress")
_OF_MACHINES = alternatives("ip ipv4 ipv6 mac mail email memory web server base start virtual")
# After words that announce an address, a name and a number are enough.
ANNOUNCED_STREET = (
    rf"(?i:\b(?:(?:(?P<machine>{_OF_MACHINES})[ -])?(?:{_ADDRESS})(?: is:?| to| ?:)"
    r"|(?:lives?|living|resides?|residing|located) at|(?:ship|deliver)(?:ped|ed)? to:?))"
    r"(?:[ \t]{0,8}\r?\n){0,2}[ \t]{0,8}(?<=\s)"
    rf"(?P<value>(?:{_BEFORE})?{_NAME} {_NUMBER}|{_BEFORE}{_NAME})"
)
LONE_POSTCODE = (
    rf"{_START}(?:{_TELLING_POSTCODE}"
    rf"|(?:{WORD} ){{0,2}}{WORD}, (?:{_STATES}) \d{{5}}(?:-\d{{4}})?\b)"
    r"|〒 ?\d{3}-\d{4}"
)
_POSTCODE_NAMES = alternatives(
    r"""zip[\s_-]?code post(?:al)?[\s_-]?code plz postleitzahl code\spostal código\spostal cep
    postnummer postinumero kod\spocztowy 郵便番号 邮编"""
)
LABELLED_POSTCODE = (
    rf"(?:\b(?i:{_POSTCODE_NAMES}|zip(?=[\"']?:| is ))|\bZIP)(?: is| ist| est| es)?[\"' :=]{{1,5}}"
    rf"(?P<value>(?i:{POSTCODE}|[a-z]{{1,2}}\d[a-z\d]? ?\d[a-z][a-z\d]\b)|\d{{3}}\b)"
)
# What may follow a street: a flat, a town, a region, a postcode and a country.
_TOWN = rf"(?:{_JOINT} ){{0,2}}(?!I\b|I['’])(?:St\. )?{WORD}(?![:@=(]|\.\w)"
PLACE = rf"(?:{UNIT}|{POSTCODE}|{_TOWN})"
