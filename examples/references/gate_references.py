import opcheck


@opcheck.reference("gate:gate")
def gate(values, gates):
    return values * gates.sigmoid()
