"""A sender's mail provider, which signs with DKIM, and the DNS server that has its key."""

import base64
import socketserver
import threading

import dkim
import dns.message
import dns.rcode
import dns.rrset
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric import rsa


class Signer(socketserver.UDPServer):
    """Every domain has the same key, under the selector `s1`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), None)
        key = rsa.generate_private_key(65537, 2048)
        self._key = key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.TraditionalOpenSSL, forms.NoEncryption())
        public = key.public_key().public_bytes(forms.Encoding.DER, forms.PublicFormat.SubjectPublicKeyInfo)
        text = f"v=DKIM1; k=rsa; p={base64.b64encode(public).decode()}"
        self._record, self.is_failing = f'"{text[:255]}" "{text[255:]}"', False
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def signed(self, mail, domain, selector="s1", covering=("from", "to", "subject", "date", "message-id"), **options):
        headers = [each.encode() for each in covering]
        return dkim.sign(mail, selector.encode(), domain.encode(), self._key, include_headers=headers, **options) + mail

    def finish_request(self, request, client):
        answer = dns.message.make_response(question := dns.message.from_wire(request[0]))
        if self.is_failing:
            answer.set_rcode(dns.rcode.SERVFAIL)
        elif str(name := question.question[0].name).startswith("s1._domainkey."):
            answer.answer.append(dns.rrset.from_text(name, 60, "IN", "TXT", self._record))
        else:
            answer.set_rcode(dns.rcode.NXDOMAIN)
        request[1].sendto(answer.to_wire(), client)
