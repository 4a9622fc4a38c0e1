from datetime import datetime

print(f"Sales for {datetime.utcnow():%Y-%m}")
